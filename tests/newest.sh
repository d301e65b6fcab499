#!/bin/sh
# Installs the test tools with the newest ansible-core, which needs a newer Python than Debian 12 has.
set -eu
venv=$1 wanted=3.13

for python in python3.15 python3.14 python3.13 "$venv.python/bin/python"; do
  "$python" --version 2>/dev/null && break
done
if ! "$python" --version >/dev/null 2>&1; then
  command -v micromamba >/dev/null ||
    { echo "This needs Python $wanted or later on PATH, or micromamba to install it." >&2; exit 1; }
  micromamba create --quiet --yes --prefix "$venv.python" --channel conda-forge "python=$wanted"
fi
[ -e "$venv/ready" ] || "$python" -m venv --clear "$venv"
sed 's/^ansible-core.*/ansible-core/' tests/requirements.txt >"$venv/requirements.txt"
"$venv/bin/pip" install --quiet --upgrade --requirement "$venv/requirements.txt"
touch "$venv/ready"
"$venv/bin/pip" show ansible-core | sed -n 1,2p
