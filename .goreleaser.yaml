version: 2
project_name: tap-mongodb
builds:
- &program
  id: tap-mongodb
  main: ./cmd/tap-mongodb
  binary: tap-mongodb
  env: [CGO_ENABLED=0]
  goos: [linux, darwin, windows]
  goarch: [amd64, arm64]
  flags: [-trimpath]
  ldflags: ["-s -w -X tap-mongodb/singer/cli.stamped={{ .Version }}"]
- <<: *program
  id: target-postgres-fast
  main: ./cmd/target-postgres-fast
  binary: target-postgres-fast
archives:
- files: [LICENSE, README.md, CHANGELOG.md, meltano-plugin.yml, meltano-loader.yml]
  format_overrides:
  - goos: windows
    formats: [zip]
# The workflow makes the release, once the wheels are built too.
release:
  disable: true
changelog:
  disable: true
