#!/bin/sh
# Installs the test tools with the oldest or the newest ansible-core. Usage: controller.sh oldest|newest FOLDER
set -eu
venv=$2

if [ "$1" = oldest ]; then
  python=python3
  core="ansible-core~=$(sed -n 's/^requires_ansible: ">=\(.*\)"/\1/p' meta/runtime.yml)"
else
  # The newest needs a newer Python than Debian 12 has.
  python=$(python3 -c "from tests.lab.conda import conda_prefix; print(conda_prefix('python=3.13'))")/bin/python
  core=ansible-core
fi
[ -e "$venv/ready" ] || "$python" -m venv --clear "$venv"
sed "s/^ansible-core.*/$core/" tests/requirements.txt >"$venv/requirements.txt"
"$venv/bin/pip" install --quiet --upgrade --requirement "$venv/requirements.txt"
touch "$venv/ready"
"$venv/bin/pip" show ansible-core | sed -n 1,2p
