name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      # The suites need Debian's packages, and make namespaces and cgroups of their own.
      image: rust:1.95-bookworm
      options: --privileged --cgroupns=host
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests take the released charts from the history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global safe.directory "$PWD" && .ci/run
