name: release

# A version tag publishes. A run by hand only builds and tries the packages.
on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.100.1

defaults:
  run:
    shell: bash

jobs:
  checks:
    uses: ./.github/workflows/checks.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, os: ubuntu-24.04, command: zigbuild }
          - { target: aarch64-unknown-linux-musl, os: ubuntu-24.04, command: zigbuild }
          - { target: x86_64-apple-darwin, os: macos-latest, command: build }
          - { target: aarch64-apple-darwin, os: macos-latest, command: build }
          - { target: x86_64-pc-windows-msvc, os: windows-latest, command: build }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      CARGO_PROFILE_RELEASE_STRIP: symbols
      # Without this the program needs Visual C++'s runtime to be installed.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      # Some fixtures have paths longer than Windows allows by default.
      - run: git config --global core.longpaths true
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Install a C compiler for musl
        if: matrix.command == 'zigbuild'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install ziglang==0.17.1 cargo-zigbuild==0.25.1
          echo "$RUNNER_TEMP/zig/bin" >>"$GITHUB_PATH"
      - run: cargo ${{ matrix.command }} --locked --release --target "$TARGET"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: |
            target/${{ matrix.target }}/release/tallytop
            target/${{ matrix.target }}/release/tallytop.exe
          if-no-files-found: error

  package:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')"
      - uses: actions/download-artifact@v8
        with:
          pattern: "*-*-*"
          path: ${{ runner.temp }}/binaries
      - run: .ci/release/package "$RUNNER_TEMP/binaries" "$RUNNER_TEMP/packages"
        env:
          # npm publishes without a token only what names the repository that it comes from.
          REPOSITORY_URL: ${{ github.server_url }}/${{ github.repository }}
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: ${{ runner.temp }}/packages

  try:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, os: ubuntu-24.04 }
          - { platform: linux-arm64, os: ubuntu-24.04-arm }
          - { platform: darwin-arm64, os: macos-latest }
          - { platform: darwin-x64, os: macos-15-intel }
          - { platform: windows-x64, os: windows-latest }
          - { platform: windows-x64, os: windows-11-arm }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: actions/download-artifact@v8
        with:
          name: packages
      - run: npm install --offline --prefix . ./tallytop-[0-9]*.tgz ./tallytop-${{ matrix.platform }}-*.tgz
      - run: npx --offline tallytop --demo daily --timezone Europe/Berlin

  publish:
    needs: [checks, try]
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      # npm trusts this workflow by its identity, so there is no token to keep.
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: actions/download-artifact@v8
        with:
          name: packages
          path: ${{ runner.temp }}/packages
      - run: .ci/release/publish "$RUNNER_TEMP/packages" "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PUBLISH_TO_NPM: ${{ vars.PUBLISH_TO_NPM }}
