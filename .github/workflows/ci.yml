name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    env:
      # Python 3.7 is not to be had on every runner, and only CI=true makes a skipped test a failure.
      CI: ${{ matrix.os == 'ubuntu-22.04' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with: {distribution: temurin, java-version: "17"}
      - if: matrix.os == 'ubuntu-22.04'
        uses: actions/setup-python@v5
        with: {python-version: "3.7"}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - run: make lint
      - run: make test

  release-files:
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: make wheel
      - run: cargo build --release --locked
      - run: tar -czf "dist/featgen-$RUNNER_OS-$RUNNER_ARCH.tar.gz" LICENSE NOTICE -C target/release featgen
      - uses: actions/upload-artifact@v4
        with:
          name: featgen-${{ matrix.os }}
          path: dist/
