# Tests each platform, builds every form for it, and keeps the files as the run's artifacts. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Each on its own processor, so that the binary can be run.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      # The clone's wrapper is a bash script, which Windows cannot start.
      CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER: ""
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Install Rust and maturin
        run: |
          rustup toolchain install stable --profile minimal --component rustfmt --target "$TARGET" --no-self-update
          rustup default stable
          python -m pip install --requirement packaging/requirements.txt
      - name: Install GNU sed, with which the tests edit their files
        if: runner.os == 'macOS'
        run: |
          brew install gnu-sed
          echo "$(brew --prefix gnu-sed)/libexec/gnubin" >> "$GITHUB_PATH"
      - name: Test
        run: cargo test --locked --no-fail-fast
      - name: Build
        run: python packaging/build.py --target "$TARGET"
      - name: Install the wheel, and see it deny a call
        run: |
          python -m pip install --no-index --find-links target/dist hookgate
          hookgate replay examples/refund.jsonl --policy settings-templates/refunds/hookgate.toml | grep '^deny'
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$(hookgate --version)" = "hookgate ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/dist
          if-no-files-found: error
