name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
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
  laptops:
    strategy:
      matrix:
        include:
          - {name: darwin-aarch64, runner: macos-15, target: aarch64-apple-darwin, program: proxywatch}
          - {name: darwin-x86_64, runner: macos-15-intel, target: x86_64-apple-darwin, program: proxywatch}
          - {name: windows-x86_64, runner: windows-2025, target: x86_64-pc-windows-msvc, program: proxywatch.exe}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update
      - run: cargo +1.95 run --locked --release --package proxywatch --target ${{ matrix.target }} -- explain https://example.com/
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: target/${{ matrix.target }}/release/${{ matrix.program }}
