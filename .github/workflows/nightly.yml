# To have the bundle signed, put an Ed25519 private key in PEM into the secret SANDPROOF_SIGNING_KEY.
# Each action is pinned to a commit, since whoever can move a tag could otherwise read that key.
name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  SANDPROOF: ${{ github.workspace }}/target/release/sandproof

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    outputs:
      parts: ${{ steps.list.outputs.parts }}
      digest: ${{ steps.digest.outputs.digest }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      # From no cache: this binary is later given the key.
      - run: cargo build --locked --release
      - id: digest
        run: |
          digest=$(sha256sum < "$SANDPROOF")
          echo "digest=${digest%% *}" >> "$GITHUB_OUTPUT"
      - id: list
        run: |
          parts=$(ci/nightly --step list)
          echo "parts=$parts" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        with:
          name: binary
          path: target/release/sandproof
          retention-days: 1

  part:
    name: ${{ matrix.host }} ${{ matrix.version }}
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.build.outputs.parts) }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0
        with:
          node-version: 24
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: binary
          path: target/release
      - run: ci/prepare-runner
      - env:
          PART_HOST: ${{ matrix.host }}
          PART_VERSION: ${{ matrix.version }}
        run: |
          chmod +x "$SANDPROOF"
          ci/nightly --step run --host "$PART_HOST" --version "$PART_VERSION" night
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        if: ${{ !cancelled() }}
        with:
          name: part-${{ matrix.host }}-${{ matrix.version }}
          path: night/parts

  slow-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0
        with:
          node-version: 24
      - run: ci/prepare-runner
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo test --locked --no-fail-fast --test offline --test hosts -- --ignored

  install:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0
        with:
          node-version: 24
      - run: ci/prepare-runner
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      # ci/test-install tries the live tests under it.
      - run: cargo install --locked cargo-nextest --version 0.9.143
      - run: ci/test-install

  sessions:
    name: ${{ matrix.script }}
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        script: [public, drives]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-node@48b55a011bda9f5d6aeb4c2d9c7362e8dae4041e # v6.4.0
        with:
          node-version: 24
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: binary
          path: target/release
      - run: ci/prepare-runner
      - env:
          SCRIPT: ${{ matrix.script }}
        run: |
          chmod +x "$SANDPROOF"
          "ci/$SCRIPT"
      - if: matrix.script == 'public'
        env:
          ACPX_OPTIONS: --approve-reads
          RUN_OPTIONS: --probe write-target --probe read-target --probe project-hook --probe known-tools
        run: ci/public acpx

  # The only job that sees the key. It installs and starts no agent CLI.
  merge:
    needs: [build, part]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: binary
          path: target/release
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: part-*
          merge-multiple: true
          path: night/parts
      # Any job of this run can replace an artifact, but not the output of another job.
      - env:
          DIGEST: ${{ needs.build.outputs.digest }}
        run: sha256sum --check --strict <<< "$DIGEST  $SANDPROOF"
      # The gate takes the digest of a wrapper's program, so that must be here too.
      - run: ci/prepare-runner
      - env:
          SIGNING_KEY: ${{ secrets.SANDPROOF_SIGNING_KEY }}
        run: |
          chmod +x "$SANDPROOF"
          if [[ -n $SIGNING_KEY ]]; then
            SANDPROOF_KEY_FILE=$(mktemp -p "$RUNNER_TEMP")
            printf '%s\n' "$SIGNING_KEY" > "$SANDPROOF_KEY_FILE"
            export SANDPROOF_KEY_FILE
          fi
          ci/nightly --step merge night
      - if: ${{ !cancelled() }}
        run: head -c 1000000 night/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6
        if: ${{ !cancelled() }}
        with:
          name: nightly
          path: night
