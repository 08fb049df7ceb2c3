name: checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      # Some fixtures have paths longer than Windows allows by default.
      - run: git config --global core.longpaths true
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100.1 --profile minimal --component clippy,rustfmt
      - if: runner.os == 'macOS'
        run: brew install tmux
      - run: bash .ci/run
        env:
          RUSTUP_TOOLCHAIN: 1.100.1
