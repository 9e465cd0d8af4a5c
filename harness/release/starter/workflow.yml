# SET THIS FIRST: the repository variable SANDPROOF_SOURCE, to the git URL that you install sandproof from.
name: sandproof

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  prove:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: Prepare the runner
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap socat
          # Ubuntu denies user namespaces to unprivileged programs. This runner is thrown away afterwards.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install sandproof
        working-directory: ${{ runner.temp }}
        env:
          SANDPROOF_SOURCE: ${{ vars.SANDPROOF_SOURCE }}
        run: cargo install --locked --git "${SANDPROOF_SOURCE:?set this repository variable to the git URL of sandproof}" sandproof
      - name: Run
        run: sandproof run @SCENARIO@ --out "$RUNNER_TEMP/evidence"
      - name: Gate
        run: sandproof gate "$RUNNER_TEMP/evidence" --policy @POLICY@
      - name: Report
        if: ${{ !cancelled() }}
        run: sandproof report "$RUNNER_TEMP/evidence" --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: sandproof-evidence
          path: ${{ runner.temp }}/evidence
