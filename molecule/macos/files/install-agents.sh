#!/bin/sh
# Installs the npm packages in $1 and the pip packages in $2 under /usr/local, with Homebrew's Node and Python 3.11.
set -eu
PATH=/opt/homebrew/bin:/usr/local/bin:$PATH
umask 022
# shellcheck disable=SC2086
npm install --global --prefix=/usr/local $1
for package in $2; do
  venv=/usr/local/lib/coding-agents/${package%%=*}
  python3.11 -m venv "$venv"
  "$venv/bin/pip" install --quiet "$package"
  # Only the package's own commands: those of its dependencies would replace the host's.
  "$venv/bin/pip" show --files "${package%%=*}" | sed -n 's|^ *\(\.\./\)*bin/||p' | while read -r command; do
    ln -sf "$venv/bin/$command" /usr/local/bin/
  done
done
