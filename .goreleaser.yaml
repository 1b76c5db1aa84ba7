version: 2
project_name: tap-mongodb
builds:
- main: ./cmd/tap-mongodb
  env: [CGO_ENABLED=0]
  goos: [linux, darwin, windows]
  goarch: [amd64, arm64]
  flags: [-trimpath]
  ldflags: ["-s -w -X main.stamped={{ .Version }}"]
archives:
- files: [LICENSE, README.md, CHANGELOG.md, meltano-plugin.yml]
  format_overrides:
  - goos: windows
    formats: [zip]
# The workflow makes the release, once the wheels are built too.
release:
  disable: true
changelog:
  disable: true
