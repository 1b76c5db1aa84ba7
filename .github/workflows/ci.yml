name: Test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
    - uses: actions/checkout@v5
      with:
        fetch-depth: 0
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
    - uses: mamba-org/setup-micromamba@v2
    - run: .ci/run
    - run: docker build --tag tap-mongodb . && docker run --rm tap-mongodb --version
    - run: docker run --rm --entrypoint target-postgres-fast tap-mongodb --version

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
    steps:
    - uses: actions/checkout@v5
      with:
        fetch-depth: 0
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"
    - uses: mamba-org/setup-micromamba@v2
    - run: scripts/provide goreleaser && .tools/bin/goreleaser release --clean
    - run: scripts/wheels
    - run: gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md dist/*.whl dist/*.tar.gz dist/*.zip dist/*checksums.txt
