# Each target installs what it needs under .tools; see scripts/provide.
TEST_TOOLS := mongod postgres minio uv meltano target-postgres target-jsonl target-csv target-pipelinewise python-tap tap-jsonl pyarrow airflow
GO_TEST := go test -count=1 -parallel 4
# These run under the race detector too, as do the tests of tap that cover its goroutines.
CONCURRENT := ./tap/source ./tap/changes ./tap/output/batch ./tap/progress ./singer ./singer/postgres
CONCURRENT_TESTS := Follow|Turn|HoldUp|DuringTheSnapshot|ArrivesAsFromOneCursor|ParallelScan|AreQuoted|OneStreamsFailure|BatchesAreSwept|RenameDuring
VERSIONS := 5.0.3 6.0.16 7.0.34 8.3.7
KILLS := 540
FUZZTIME := 2m
FUZZERS := tap/record:FuzzEncoder tap/state:FuzzBookmark tap/plan:FuzzCatalogSchemas tap/source:FuzzToken singer:FuzzReader singer:FuzzState singer:FuzzCatalog tap/streammap:FuzzExpression \
  tap/parts:FuzzMerge tap/verify:FuzzHash

.PHONY: build demo tools test test-versions test-airflow soak fuzz bench lint generate dist

build:
	CGO_ENABLED=0 go build -buildvcs=auto -o bin/ ./cmd/tap-mongodb ./cmd/target-postgres-fast

demo: build
	@scripts/provide mongod postgres
	@go run ./cmd/demo "$(CURDIR)/bin"

tools:
	@scripts/provide $(TEST_TOOLS)

test: tools
	$(GO_TEST) -timeout 20m ./...
	$(GO_TEST) -race $(CONCURRENT)
	$(GO_TEST) -race ./tap -run '$(CONCURRENT_TESTS)'

test-versions: tools
	@set -e; for version in $(VERSIONS); do \
	  scripts/provide mongodb=$$version; \
	  echo "MongoDB $$version"; \
	  export MONGODB_BIN=$(CURDIR)/.tools/mongodb-$$version/bin; \
	  $(GO_TEST) -timeout 20m ./tap/...; \
	  $(GO_TEST) ./cmd/tap-mongodb -run TestSoak; \
	done

# The example DAG on the Celery executor, with a worker that is killed.
test-airflow:
	@scripts/provide mongod postgres meltano airflow redis
	$(GO_TEST) -timeout 45m -v -tags airflow ./cmd/tap-mongodb -run TestCelery

soak:
	@scripts/provide mongod postgres target-postgres
	$(GO_TEST) -timeout 2h -v ./cmd/tap-mongodb -run TestSoak -kills $(KILLS)
	$(GO_TEST) -timeout 2h -v ./cmd/target-postgres-fast -run TestSoak -kills $(KILLS)
	$(GO_TEST) -timeout 2h ./cmd/tap-mongodb -run TestAnApplicationsLife -lives 60

fuzz:
	@set -e; for target in $(FUZZERS); do \
	  go test ./$${target%:*} -run '^$$' -fuzz $${target#*:} -fuzztime $(FUZZTIME) -fuzzminimizetime 20x; \
	done

# For example: make bench BENCH='-only backlog'
bench: build
	@scripts/provide mongod mongo-tools postgres meltano target-postgres python-tap sling mq-bridge
	@go run ./cmd/bench $(BENCH)

lint:
	@scripts/provide golangci-lint ruff mypy actionlint goreleaser airflow
	@unformatted=$$(gofmt -l cmd tap singer schemas); test -z "$$unformatted" || { echo "Run gofmt on: $$unformatted"; exit 1; }
	go vet -tags airflow ./...
	.tools/bin/golangci-lint run --build-tags airflow
	.tools/bin/ruff check
	.tools/bin/ruff format --check
	.tools/bin/mypy
	.tools/bin/mypy --python-executable .tools/venv/airflow/bin/python examples
	.tools/bin/actionlint
	.tools/bin/goreleaser check

# Rewrites the golden files, and all that is made from the settings in schemas/.
generate:
	@scripts/provide mongod
	UPDATE=1 $(GO_TEST) ./tap ./schemas -run 'KeepTheirForm|Generated'

# Wheels and archives for every platform, in dist/.
dist:
	@scripts/provide uv goreleaser
	.tools/bin/goreleaser release --snapshot --clean
	scripts/wheels
