"""The `git` that comes first on a person's PATH in the sandbox. It leads git to the private git directory."""

from __future__ import annotations

import shlex

# It finds the work tree as git would: upwards from the folder that -C leads to, as far as the nearest .git.
# A Mac's sh is bash 3.2, which cannot read a case inside $( ).
SCRIPT = """\
#!/bin/sh
real=$(PATH=${PATH#*"${0%/git}":} command -v git) && [ "$real" != "$0" ] || real=/usr/bin/git
# The run's HUSKY=0 is meant for Husky's installer, and would turn its hooks off too.
[ -z "${SANDBOX_SKIPS_HUSKY_INSTALL-}" ] || unset HUSKY
start() {
  [ -z "${GIT_DIR-}" ] || exit
  while [ $# -gt 0 ]; do
    case $1 in
    -C) CDPATH= cd -- "${2:-.}" 2>/dev/null || exit; shift ;;
    -c | --namespace) shift ;;
    --git-dir* | --bare | init | clone) exit ;;
    -*) ;;
    *) break ;;
    esac
    [ $# -eq 0 ] || shift
  done
  pwd -P
}
tree=$(start "$@")
while [ -n "$tree" ]; do
  case $tree in
CASES
  esac
  [ ! -e "$tree/.git" ] || break
  tree=${tree%/*}
done
exec "$real" "$@"
"""


def wrapper_text(git_dirs: dict[str, str]) -> str:
    """`git_dirs` holds each work tree's private directory."""
    cases = (
        f'  {shlex.quote(tree)}) exec "$real" --git-dir={shlex.quote(own)} --work-tree="$tree" "$@" ;;'
        for tree, own in git_dirs.items()
    )
    return SCRIPT.replace("CASES", "\n".join(cases))
