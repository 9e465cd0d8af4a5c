name: sandproof
description: Prove what a coding-agent CLI's sandbox flags, or your launcher, really hold
branding:
  icon: shield
  color: green

inputs:
  scenarios:
    description: Shipped scenarios or scenario files, one a line
    required: true
  hosts:
    description: NAME@VERSIONS, one a line. By default each scenario's host at its pinned version
    default: ""
  policy:
    description: A gate policy that the evidence must also meet
    default: ""
  out:
    description: A new directory for the evidence
    default: sandproof-evidence

runs:
  using: composite
  steps:
    - name: Prepare the runner
      shell: bash
      run: |
        "$GITHUB_ACTION_PATH/ci/prepare-runner"
    - name: Build sandproof from the action's own source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --path . --root "$RUNNER_TEMP/sandproof"
        echo "$RUNNER_TEMP/sandproof/bin" >> "$GITHUB_PATH"
    - name: Run
      shell: bash
      env:
        SANDPROOF: ${{ runner.temp }}/sandproof/bin/sandproof
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_HOSTS: ${{ inputs.hosts }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        "$GITHUB_ACTION_PATH/ci/action"
