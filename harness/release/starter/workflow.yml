name: sandproof

on:
  push:
  pull_request:

permissions:
  contents: read

# The sandproof to install. It stands here, since a pull request from a fork gets no variable and no secret.
env:
  SANDPROOF_URL: @URL@
  SANDPROOF_COMMIT: @COMMIT@
  SANDPROOF_RUST: 1.95.0

jobs:
  prove:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - name: Check the pin
        run: |
          if [[ $SANDPROOF_URL != *://* || ! $SANDPROOF_COMMIT =~ ^[0-9a-f]{40}$ ]]; then
            echo "::error::Fill in SANDPROOF_URL and SANDPROOF_COMMIT (all 40 digits) at the top of this workflow."
            exit 2
          fi
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0
        with:
          node-version: 24
      - name: Prepare the runner
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap socat
          # Ubuntu denies user namespaces to unprivileged programs. This runner is thrown away afterwards.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          echo "$RUNNER_TEMP/sandproof/bin" >> "$GITHUB_PATH"

      - name: Restore sandproof
        id: binary
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/sandproof
          key: sandproof-binary-ubuntu-24.04-${{ runner.arch }}-${{ env.SANDPROOF_COMMIT }}
      - name: Build sandproof
        if: steps.binary.outputs.cache-hit != 'true'
        working-directory: ${{ runner.temp }}
        run: |
          rustup toolchain install "$SANDPROOF_RUST" --profile minimal --no-self-update
          cargo "+$SANDPROOF_RUST" install --locked --git "$SANDPROOF_URL" --rev "$SANDPROOF_COMMIT" \
            --root "$RUNNER_TEMP/sandproof" sandproof
      - name: Save sandproof
        if: steps.binary.outputs.cache-hit != 'true'
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/sandproof
          key: ${{ steps.binary.outputs.cache-primary-key }}
      - name: Restore the agent CLIs
        id: hosts
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cache/sandproof/entries
            ~/.cache/sandproof/locks
          key: sandproof-hosts-${{ runner.arch }}-
          restore-keys: sandproof-hosts-${{ runner.arch }}-

      # YOUR LAUNCHER'S OWN SET-UP GOES HERE: whatever makes the files that its scenario names. For example:
      # - run: npm ci
      # - run: python3 -m venv .venv && .venv/bin/pip install -r requirements.txt
      # - run: cargo build --locked --release

      - name: Run
        id: run
        run: sandproof run --policy @POLICY@ --out "$RUNNER_TEMP/evidence"
      - name: Gate
        run: sandproof gate "$RUNNER_TEMP/evidence" --policy @POLICY@
      - name: Report
        if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
        run: sandproof report "$RUNNER_TEMP/evidence" --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
        with:
          name: sandproof-evidence
          path: ${{ runner.temp }}/evidence

      # The key tells which versions are held, so the cache is saved again only when these change.
      - name: List the agent CLIs
        id: held
        if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
        run: |
          sandproof cache prune --unused-for 1
          shopt -s nullglob
          entries=(~/.cache/sandproof/entries/*)
          if ((${#entries[@]} > 0)); then
            echo "key=sandproof-hosts-$RUNNER_ARCH-$(sha256sum <<< "${entries[*]}" | cut -c1-16)" >> "$GITHUB_OUTPUT"
          fi
      - name: Save the agent CLIs
        if: ${{ !cancelled() && steps.held.outputs.key && steps.held.outputs.key != steps.hosts.outputs.cache-matched-key }}
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: |
            ~/.cache/sandproof/entries
            ~/.cache/sandproof/locks
          key: ${{ steps.held.outputs.key }}
