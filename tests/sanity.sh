#!/bin/sh
# Runs ansible-test sanity, which needs a real copy of the collection and would download pip's installer.
set -eu
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
target=$copy/ansible_collections/aiagent/sandbox
mkdir -p "$target"
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -c | tar -x -C "$target"

pwsh=$(python -m tests.lab.conda powershell pwsh)
PATH=$PATH:$(dirname "$pwsh")

# ansible-test keeps its tools' environments under the home folder, and the installer in this one.
export HOME="$1"
pip_version=$(python -c 'from ansible_test._internal.python_requirements import get_venv_packages as packages
from unittest.mock import Mock
import sys
print(packages(Mock(version="%d.%d" % sys.version_info[:2]))["pip"].replace(".", "_"))')
mkdir -p "$HOME/.ansible/test/cache"
cat >"$HOME/.ansible/test/cache/get_pip_$pip_version.py" <<'PYTHON'
import ensurepip, glob, os, runpy, sys
folders = (os.path.join(os.path.dirname(ensurepip.__file__), "_bundled"), "/usr/share/python-wheels")
sys.path.insert(0, next(wheel for folder in folders for wheel in glob.glob(folder + "/pip-*.whl")))
sys.argv[1:] = ["install", *(word for word in sys.argv[1:] if word not in ("--no-setuptools", "--no-wheel"))]
runpy.run_module("pip", run_name="__main__")
PYTHON

cd "$target"
unset ANSIBLE_COLLECTIONS_PATH PYTHONPATH
# pslint would download PSScriptAnalyzer.
ansible-test sanity --skip-test pslint --local --color no \
  --python "$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')"
