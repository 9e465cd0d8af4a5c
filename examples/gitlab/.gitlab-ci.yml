# Runs all that sandproof-policy.toml requires, and gates it. `sandproof init` writes that file and the scenario.
#
# The job needs user namespaces, which a container has only if its runner allows them. In the runner's config.toml:
#
#   [runners.docker]
#   privileged = true
#
# Where the runner's machine is Ubuntu 24.04 or later, root must also run this on the machine itself:
#
#   sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
#
# Both loosen that machine, so give the job a runner that is thrown away, or that runs nothing else.
sandproof:
  image: rust:1.95.0-trixie
  timeout: 30 minutes
  variables:
    # These stand here, so that a merge request from a fork has them too.
    SANDPROOF_URL: FILL-IN # FILL THIS IN: the git URL that you install sandproof from
    SANDPROOF_COMMIT: FILL-IN # FILL THIS IN: all 40 digits of the commit to install
    # GitLab caches only what lies in the project's directory.
    SANDPROOF_ROOT: $CI_PROJECT_DIR/.sandproof/$SANDPROOF_COMMIT
    SANDPROOF_CACHE: $CI_PROJECT_DIR/.sandproof/hosts
  cache:
    - key: sandproof-binary-trixie-$SANDPROOF_COMMIT
      paths: [.sandproof/$SANDPROOF_COMMIT]
      when: always
    - key: sandproof-hosts-trixie
      paths: [.sandproof/hosts/entries, .sandproof/hosts/locks]
      when: always
  before_script:
    - |
      if [[ $SANDPROOF_URL != *://* || ! $SANDPROOF_COMMIT =~ ^[0-9a-f]{40}$ ]]; then
        echo "Fill in SANDPROOF_URL and SANDPROOF_COMMIT (all 40 digits) in .gitlab-ci.yml."
        exit 2
      fi
    - apt-get update
    - apt-get install --yes --no-install-recommends bubblewrap socat npm python3 python3-pip
    - |
      if [[ ! -x $SANDPROOF_ROOT/bin/sandproof ]]; then
        cargo install --locked --git "$SANDPROOF_URL" --rev "$SANDPROOF_COMMIT" --root "$SANDPROOF_ROOT" sandproof
      fi
    - export PATH="$SANDPROOF_ROOT/bin:$PATH"
    # It fails for whatever any host lacks, and yours may not need that. The run decides.
    - sandproof doctor || true
    # YOUR LAUNCHER'S OWN SET-UP GOES HERE: whatever makes the files that its scenario names. For example:
    # - npm ci
  script:
    - sandproof run --policy sandproof-policy.toml --out sandproof-evidence
    - sandproof gate sandproof-evidence --policy sandproof-policy.toml
  # This runs after a failure too, in a shell of its own.
  after_script:
    - export PATH="$SANDPROOF_ROOT/bin:$PATH"
    - sandproof report sandproof-evidence --format junit > sandproof-junit.xml
    - sandproof report sandproof-evidence --format html > sandproof.html
    - sandproof cache prune --unused-for 7
  artifacts:
    when: always
    expose_as: sandproof
    paths: [sandproof.html, sandproof-evidence/]
    reports:
      junit: sandproof-junit.xml
