FROM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
# .git comes too: Go takes the version from it.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /tap-mongodb ./cmd/tap-mongodb

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /tap-mongodb /usr/local/bin/tap-mongodb
ENTRYPOINT ["/usr/local/bin/tap-mongodb"]
