name: sandproof
description: Prove what a coding-agent CLI's sandbox flags, or your launcher, really hold
branding:
  icon: shield
  color: green

inputs:
  scenarios:
    description: Shipped scenarios or scenario files, one a line. By default all that the policy requires
    default: ""
  hosts:
    description: NAME@VERSIONS for `scenarios`, one a line. By default each scenario's host at its pinned version
    default: ""
  policy:
    description: A gate policy that the evidence must meet. Without `scenarios`, it also says what is run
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
    # In a container job only the variable, and not the `runner` context, has the path as the job sees it.
    - name: Name the build
      id: build
      shell: bash
      run: |
        key=$("$GITHUB_ACTION_PATH/ci/action-build" key)
        printf '%s\n' "key=$key" "root=$RUNNER_TEMP/sandproof" >> "$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/sandproof/bin" >> "$GITHUB_PATH"
    - name: Restore sandproof
      id: cached
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.build.outputs.root }}
        key: ${{ steps.build.outputs.key }}
    - name: Build sandproof from the action's own source
      if: steps.cached.outputs.cache-hit != 'true'
      shell: bash
      run: |
        "$GITHUB_ACTION_PATH/ci/action-build" into "$RUNNER_TEMP/sandproof"
    # At once, so that a job that fails saves it too.
    - name: Save sandproof
      if: steps.cached.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.build.outputs.root }}
        key: ${{ steps.build.outputs.key }}
    - name: Run
      shell: bash
      env:
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_HOSTS: ${{ inputs.hosts }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_OUT: ${{ inputs.out }}
      run: |
        SANDPROOF=$RUNNER_TEMP/sandproof/bin/sandproof "$GITHUB_ACTION_PATH/ci/action"
