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

defaults:
  run:
    shell: bash

jobs:
  test:
    name: test (${{ matrix.os }})
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15, macos-26]
        include:
          # From a deployment target of 12 on, Apple's linker lays out start-up hooks differently.
          - os: macos-15
            deployment-target: "14.0"
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      # With CI=true a missing tool or privilege fails its test. Only Linux gets them all; elsewhere those tests skip.
      CI: ${{ startsWith(matrix.os, 'ubuntu') }}
      MACOSX_DEPLOYMENT_TARGET: ${{ matrix.deployment-target || '11.0' }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --component clippy --no-self-update
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      # On Linux the tests use the system's Python, for which apt installs a module.
      - if: ${{ runner.os != 'Linux' }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the programs that the tests run
        if: ${{ runner.os == 'Linux' }}
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends esbuild gnupg python3-jsonschema redis-server sccache screen tmux valgrind zsh
          cargo +stable install --locked cargo-nextest
      - name: Test as root, with the libraries and runner plugins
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
        # Git's bash would put its own Unix tools on the PATH of the Windows tests.
        shell: pwsh
      - name: Doctor
        if: ${{ !cancelled() }}
        run: cargo +stable run --locked --package nostray-cli -- doctor --full
      - name: Name the binary for the libraries
        if: ${{ !cancelled() && runner.os != 'Linux' }}
        run: echo "NOSTRAY_BIN=$GITHUB_WORKSPACE/target/debug/nostray${{ runner.os == 'Windows' && '.exe' || '' }}" >> "$GITHUB_ENV"
      - name: Test the Python library
        if: ${{ !cancelled() && runner.os != 'Linux' }}
        run: PYTHON=python clients/python/test tests/library
      - name: Test the Node library
        if: ${{ !cancelled() && runner.os != 'Linux' }}
        working-directory: clients/node
        run: |
          npm ci --ignore-scripts
          (cd examples && sh -eu setup.sh)
          npx tsc
          node --test tests/library/*.test.mjs
      - name: Test the Go library
        if: ${{ !cancelled() && runner.os != 'Linux' }}
        run: clients/go/test -run 'Guard|Descendants|EveryLibrary'
      - name: Test with responsibility tracking
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        run: cargo +stable test --workspace --all-features --locked --no-fail-fast
        env:
          NOSTRAY_RESPONSIBILITY: "1"
      - name: Clippy
        if: ${{ !cancelled() }}
        run: cargo +stable clippy --workspace --all-targets --all-features --locked -- -D warnings

  other-kernels:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --no-self-update
      - name: Install gVisor and QEMU
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends attr busybox-static cpio qemu-system-x86 runsc
      - run: cargo +stable build --locked --package nostray-cli
      - name: Test cgroups in a virtual machine
        run: sudo scripts/test-cgroups "/boot/vmlinuz-$(uname -r)" /usr/bin/busybox target/debug/nostray
      - name: Test under gVisor
        if: ${{ !cancelled() }}
        run: sudo env NOSTRAY_BIN=target/debug/nostray scripts/test-gvisor

  format:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --component rustfmt --no-self-update
      - name: Check the formatting
        run: cargo +stable fmt --all --check
