name: verify

on:
  push:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    # Naming the shell turns on pipefail, so `tee` cannot hide patchkit's exit status.
    shell: bash

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    env:
      # A push is judged on a closed range, so that a new minor release cannot fail an unrelated change.
      RELEASES: ${{ github.event_name == 'push' && '>=0.28,<0.37' || 'latest' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: python -m pip install .
      - name: Verify the patches
        run: patchkit verify --vllm "$RELEASES" --markdown | tee -a "$GITHUB_STEP_SUMMARY"

  test:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run
