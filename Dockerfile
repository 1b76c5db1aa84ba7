FROM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
# .git comes too: Go takes the version from it.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /programs/ ./cmd/tap-mongodb ./cmd/target-postgres-fast

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /programs/ /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/tap-mongodb"]
