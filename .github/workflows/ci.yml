name: CI

on:
  push:
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The oldest Python that the course supports, and in the weekly run the newest.
          python-version: ${{ github.event_name == 'schedule' && '3.x' || '3.11' }}
          check-latest: ${{ github.event_name == 'schedule' }}
      - name: Take the newest dependencies, in the weekly run
        if: github.event_name == 'schedule'
        run: pipx run uv lock --upgrade
      - run: bash .ci/run
      - run: python3 course.py run gctutor site site
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: site

  systems:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python3 course.py test tests/platforms notebooks
      - run: python3 course.py run python tests/browser/press_run.py python3 course.py start

  # The jobs below run weekly, or when asked for. They hold the commands of the manual that the tests cannot run.
  clone:
    if: &weekly github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python3 course.py run python tests/browser/press_run.py python3 course.py start
      - run: python3 course.py test
      - run: python3 course.py test tests/theory
      - run: python3 course.py run python tests/browser/press_run.py python3 course.py start notebooks
      - run: python3 course.py run gctutor copy gctutor-lessons
      - run: git restore notebooks
      - run: git pull
      - run: python3 course.py run gctutor refresh notebooks/*.ipynb
      - run: python3 course.py run --group benchmarks python benchmarks/kernel.py

  pip:
    if: *weekly
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install .
      - run: python3 course.py run python tests/browser/press_run.py "$(command -v gctutor)" start
      - run: pip install ".[site]"
      - run: gctutor site site

  conda:
    if: *weekly
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: |
          eval "$("$CONDA/bin/conda" shell.bash hook)"
          conda env create -f environment.yml
          conda activate gctutor
          python3 course.py run python tests/browser/press_run.py "$(command -v gctutor)" start

  binder:
    if: *weekly
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/binder

  frameworks:
    if: *weekly
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python3 course.py run --with torch --with jax python -m pytest tests/platforms/test_python_examples.py -k frameworks
      - run: python3 course.py run --with torch --with jax python benchmarks/frameworks.py

  lowest:
    if: *weekly
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash .ci/lowest
