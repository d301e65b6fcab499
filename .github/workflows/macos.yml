---
name: macOS

"on":
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  boundaries:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: macos-15, tools: command-line}
          - {runner: macos-latest, tools: command-line}
          - {runner: macos-latest, tools: xcode}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      SANDBOX_DISPOSABLE_MAC: "yes"
      MOLECULE_GLOB: molecule/*/molecule.yml
    steps:
      - uses: actions/checkout@v4
        with:
          path: ansible_collections/aiagent/sandbox
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Use the Command Line Tools
        if: matrix.tools == 'command-line'
        run: sudo xcode-select --switch /Library/Developer/CommandLineTools
      - name: Give Xcode to root, who runs its Python
        if: matrix.tools == 'xcode'
        run: sudo chown -R root:wheel "$(cd "$(xcode-select -p)/../.." && pwd -P)"
      - name: Prepare the Mac
        run: |
          # The coding agents need these where a sandbox can read them, which the runner's own tools are not.
          brew install --quiet node python@3.11
          sudo pfctl -f /etc/pf.conf
          pip install --quiet --requirement ansible_collections/aiagent/sandbox/tests/requirements.txt
      - name: Run the scenario
        working-directory: ansible_collections/aiagent/sandbox
        run: SANDBOX_COLLECTIONS="$GITHUB_WORKSPACE" PYTHONPATH="$GITHUB_WORKSPACE:$PWD" molecule test --scenario-name macos --destroy never
      - name: Show what was refused
        if: failure()
        run: |
          sudo cat /var/lib/agent-sandbox/launchd.log || true
          log show --last 20m --style compact --predicate 'eventMessage CONTAINS "agent-sandbox"' | tail -300
