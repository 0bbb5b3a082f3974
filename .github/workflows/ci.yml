# Tests libtgrt on Linux, Windows and macOS, and builds the release files.
# This workflow is checked with actionlint, but GitHub has never run it.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  linux:
    name: Full suite on Linux
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    # scripts/setup.sh names Debian 12's packages.
    container:
      image: rust:1.95-bookworm
      options: --init --cap-add SYS_PTRACE --security-opt seccomp=unconfined --shm-size 8g
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  native:
    name: Tests on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-2025, macos-15, macos-15-intel]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Put ziglang on the PATH
        run: |
          python -m pip install "$(grep ^ziglang packaging/requirements.txt)"
          python -c 'import ziglang; print(ziglang.__path__[0])' >>"$GITHUB_PATH"
      - if: runner.os == 'Windows'
        run: |
          rustup target add x86_64-pc-windows-gnu
          scripts/test-windows.sh --full
      - if: runner.os == 'macOS'
        run: |
          cargo build --locked
          cargo test --locked --no-fail-fast
          make demo
          make install PREFIX="$RUNNER_TEMP/prefix"

  dist:
    name: Release files
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: build/dist
          if-no-files-found: error

  installed:
    name: Release files on ${{ matrix.system }}
    needs: dist
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux-x86_64, runner: ubuntu-24.04 }
          - { system: linux-aarch64, runner: ubuntu-24.04-arm }
          - { system: windows-x86_64, runner: windows-2025 }
          - { system: macos-arm64, runner: macos-15 }
          - { system: macos-x86_64, runner: macos-15-intel }
    env:
      SYSTEM: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: build/dist
      - name: Test the wheel
        run: |
          python -m pip install --no-index --no-deps --find-links build/dist tgrt
          python -m pip install tgrt numpy pytest safetensors
          python -m pytest -o pythonpath= -rs tests/python
      # On Windows, CMake builds with MSVC.
      - name: Build and run the examples against the archive
        run: |
          cmake -E tar xf build/dist/tgrt-*-"$SYSTEM".*
          mv tgrt-*-"$SYSTEM" prefix
          export PATH=$PWD/prefix/bin:$PATH
          tgrt devices
          cmake -S examples_c -B build/cmake -DCMAKE_PREFIX_PATH="$PWD/prefix"
          cmake --build build/cmake --config Release
          ctest --test-dir build/cmake --build-config Release --output-on-failure
