# Tests each platform, builds every form for it, and on a tag makes a GitHub release of the files.
# It sends nothing to a registry.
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

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      # Each platform builds the same main npm package, and one of them is kept.
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Gather the checksums
        working-directory: dist
        run: |
          rm -- *.sha256
          sha256sum -- * > ../SHA256SUMS
          mv ../SHA256SUMS .
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: dist/SHA256SUMS
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
