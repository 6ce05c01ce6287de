# Builds every package and keeps it as an artifact of the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  PYTHON: python
  NOSTRAY_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}

jobs:
  binary:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: The tag is the version
        if: github.ref_type == 'tag'
        run: grep -qFx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: packaging/build-archive
      - run: packaging/build-wheel
      - run: packaging/build-npm
      - if: runner.os == 'Linux'
        uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - if: runner.os == 'Linux'
        run: packaging/check
      - uses: actions/upload-artifact@v7
        with:
          name: binary-${{ matrix.runner }}
          if-no-files-found: error
          path: |
            dist/*.tar.gz
            dist/*.whl
            dist/nostray-*-*-*.tgz

  gather:
    needs: binary
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - uses: actions/download-artifact@v8
        with:
          pattern: binary-*
          merge-multiple: true
          path: dist
      - run: packaging/build-npm --no-binary
      - run: packaging/build-crates
      - run: packaging/build-go --no-binary
      - run: sha256sum nostray* > SHA256SUMS
        working-directory: dist
      - uses: actions/upload-artifact@v7
        with:
          name: nostray
          if-no-files-found: error
          path: dist/
