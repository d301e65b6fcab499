---
name: Test

"on":
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      # The lab installs Debian's packages, and needs to make namespaces, mounts and cgroups.
      image: debian:12
      options: --privileged --init
      # Lab hosts are overlays, which cannot lie on the container's own.
      volumes:
        - /var/tmp
    env:
      XDG_CACHE_HOME: /var/tmp/cache
    steps:
      - name: Install git, without which the checkout is no repository
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # For PowerShell and actionlint.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Run make test
        run: .ci/run
