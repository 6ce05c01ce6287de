name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_TERM_COLOR: always
  CARGO_INCREMENTAL: "0"

jobs:
  test:
    name: test (${{ matrix.os }})
    strategy:
      fail-fast: false
      matrix:
        # macOS 14 cannot name an orphan's first parent after its exec; 15.4 and later can.
        os: [ubuntu-latest, ubuntu-24.04-arm, windows-latest, macos-14, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      # With CI=true a missing tool or privilege fails its test. Only Linux gets them all; elsewhere those tests skip.
      CI: ${{ startsWith(matrix.os, 'ubuntu') }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --component clippy --no-self-update
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - name: Install the programs that the tests run
        if: ${{ runner.os == 'Linux' }}
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends esbuild gnupg python3-jsonschema redis-server sccache screen tmux valgrind zsh
          cargo +stable install --locked cargo-nextest
      - name: Test, with the runner plugins
        if: ${{ runner.os == 'Linux' }}
        # Some tests need root. The later steps need their files back.
        run: |
          trap 'sudo chown -R "$USER" . ~/.cargo' EXIT
          sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" scripts/test
        env:
          RUSTUP_TOOLCHAIN: stable
      - name: Test
        if: ${{ runner.os != 'Linux' }}
        run: cargo +stable test --workspace --all-features --locked --no-fail-fast
      - name: Doctor
        if: ${{ !cancelled() }}
        run: cargo +stable run --locked --package nostray-cli -- doctor
      - name: Test with responsibility tracking
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: cargo +stable test --workspace --all-features --locked --no-fail-fast
        env:
          NOSTRAY_RESPONSIBILITY: "1"
      - name: Clippy
        if: ${{ !cancelled() }}
        run: cargo +stable clippy --workspace --all-targets --all-features --locked -- -D warnings

  format:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --component rustfmt --no-self-update
      - name: Check the formatting
        run: cargo +stable fmt --all --check
