version: "2"
linters:
  enable: [errorlint, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    staticcheck:
      dot-import-whitelist: [tap-mongodb/singer/singertest, tap-mongodb/tap/taptest]
    revive:
      enable-default-rules: true
      rules:
      - name: dot-imports
        arguments: [{allowed-packages: [tap-mongodb/singer/singertest, tap-mongodb/tap/taptest]}]
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
