#!/bin/sh
# Checks .github/workflows with actionlint: the one on PATH, or else conda-forge's, which is kept in the given folder.
set -eu
prefix=$1
PATH=$PATH:$prefix/bin
if ! command -v actionlint >/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo "SKIPPED: the workflows were not checked. That needs actionlint on PATH, or micromamba to install it." >&2
    exit 0
  fi
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge actionlint
fi
actionlint .github/workflows/*.yml
