"""The files of a merge, rebase, cherry-pick or bisection that is under way."""

from __future__ import annotations

import os
import re

from . import files
from .refs import OBJECT_NAME, is_fit

State = dict[str, bytes]

FILES = (
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "SQUASH_MSG",
    "BISECT_START",
    "BISECT_LOG",
    "BISECT_TERMS",
    "BISECT_NAMES",
)
FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")
# Not among them: `strategy`, `gpg_sign_opt` and the other files of options, which can name programs.
INERT = re.compile(
    r"[A-Z_]+|sequencer/(head|todo|abort-safety)"
    r"|rebase-(merge|apply)/(head-name|onto|orig-head|autostash|author-script|patch|quiet|verbose|signoff|rewritten(-list|-pending)?)"
    r"|rebase-merge/(git-rebase-todo|done|msgnum|end|interactive|message(-squash|-fixup)?|current-fixups|stopped-sha|amend|squash-onto"
    r"|(drop|keep)_redundant_commits|no-reschedule-failed-exec|refs-to-delete)"
    r"|rebase-apply/(\d+|next|last|applying|rebasing|threeway|utf8|keep|messageid|scissors|quoted-cr|sign|info|msg|final-commit"
    r"|original-commit|abort-safety)"
)
STEP = re.compile(
    rb"(p|pick|r|reword|e|edit|s|squash|f|fixup|d|drop|b|break|l|label|t|reset|m|merge|revert|noop)( .*)?|#.*|"
)
NAMING_COMMITS = ("MERGE_HEAD", "onto", "orig-head", "autostash", "head")


def read(git_dir: str) -> State:
    paths = [path for name in FILES if os.path.lexists(path := os.path.join(git_dir, name))]
    paths += [path for name in FOLDERS for path in files.files_in(os.path.join(git_dir, name))]
    return {files.relative(path, git_dir): files.read(path) for path in paths}


def write(git_dir: str, state: State) -> None:
    for name, content in state.items():
        files.write(os.path.join(git_dir, name), content)


def replace(git_dir: str, state: State) -> None:
    for name in (*FILES, *FOLDERS):
        files.remove(os.path.join(git_dir, name))
    write(git_dir, state)


def harmless(left: State, before: State) -> tuple[State, bool]:
    """What `git rebase --continue` can read without running a command of the agent's, and whether a step had to go."""
    state, cut = {}, False
    for name, content in left.items():
        if name.endswith("todo") and INERT.fullmatch(name):
            known, steps = before.get(name, b"").split(b"\n"), content.split(b"\n")
            state[name] = b"\n".join(step for step in steps if step in known or STEP.fullmatch(step))
            cut |= state[name] != content
        elif (
            name.endswith("head-name")
            and content != b"detached HEAD\n"
            and not is_fit(os.fsdecode(content).removesuffix("\n"))
        ):
            continue
        elif content == before.get(name) or INERT.fullmatch(name):
            state[name] = content
        elif name == "rebase-apply/apply-opt":
            state[name] = b"\n"
    return state, cut


def commits_in(state: State) -> set[str]:
    named = [content for name, content in state.items() if name.rpartition("/")[2] in NAMING_COMMITS]
    return {name for content in named for name in OBJECT_NAME.findall(os.fsdecode(content))}
