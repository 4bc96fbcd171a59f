name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", command: .ci/run }
          - { python: "3.13", command: .ci/run }
          - { python: "3.11", command: make packaging }
          - { python: "3.11", command: make bounds }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last one is the default.
          python-version: |
            3.11
            3.13
            ${{ matrix.python }}
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow the namespaces that the tests and the CLIs' sandboxes use
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
      - run: ${{ matrix.command }}

  # No vendor's CLI runs on these two: neither can be cut off from the network.
  other:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
        system: [macos-latest, windows-latest]
        include:
          - system: macos-latest
            tests: tests/system tests/actors tests/store tests/surface
          - system: windows-latest
            tests: --noconftest tests/system/test_anywhere.py
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --constraint constraints.txt --editable ".[dev]"
      - run: python -m mypy
      - run: python -m pytest ${{ matrix.tests }}
