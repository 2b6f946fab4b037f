name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      PYTHONUTF8: "1"
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - if: runner.os == 'Linux'
        run: .ci/run

      - if: runner.os != 'Linux'
        run: |
          pip install --requirement requirements-dev.txt
          pip install --no-deps --editable .
          playwright install chromium

      - if: runner.os == 'macOS'
        run: |
          brew install libomp postgresql@16 mariadb haproxy pgbouncer
          PATH="$(brew --prefix postgresql@16)/bin:$PATH" pytest --numprocesses 2 --dist loadfile

      # Left out: the tests that send Unix signals, or that start PostgreSQL, MariaDB or a proxy.
      - if: runner.os == 'Windows'
        run: >-
          pytest --numprocesses 2 --dist loadfile -k "not postgresql and not mariadb and not is_killed"
          --ignore tests/test_scratch.py --ignore tests/service/test_operations.py
          --ignore tests/service/test_browser.py
