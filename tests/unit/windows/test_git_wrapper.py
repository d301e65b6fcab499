"""The wrapper for git, compiled by Mono, with this machine's git and bash."""

from __future__ import annotations

import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows.quoting import quote
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged import stub_config
from hypothesis import strategies as st

from .powershell import UTILS, examples, powershell

WHERE = "rev-parse --absolute-git-dir"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    top = tmp_path_factory.mktemp("wrapper")
    for folder in ("own", "real", "app/sub"):
        (top / folder).mkdir(parents=True)
    subprocess.run(["mcs", "-langversion:5", f"-out:{top}/own/git.exe", UTILS / "GitWrapper.cs"], check=True)
    (top / "real/git.exe").symlink_to(shutil.which("git"))
    (starter := top / "it's git").write_text(f'#!/bin/sh\nexec mono {top}/own/git.exe "$@"\n')
    starter.chmod(0o755)
    for name in ("private", "other", "app/nested"):
        subprocess.run(["git", "init", "--quiet", top / name], check=True)
    # The agent cannot open the real one.
    (top / "app/.git").mkdir()
    variables = {
        "PATH": f"{top}/own:{top}/real:{os.environ['PATH']}",
        **stub_config.private_git_variables(f"{top}/private/.git", f"{top}/app", str(starter)),
    }

    def shell(line):
        argv = ["bash", "-c", line]
        done = subprocess.run(argv, cwd=top / "app", env=variables, capture_output=True, text=True, check=False)
        return SimpleNamespace(status=done.returncode, said=(done.stdout + done.stderr).replace(f"{top}/", "").split())

    return shell


@pytest.mark.parametrize(
    ("line", "found"),
    [
        (f"git {WHERE}", "private/.git"),
        (f"cd sub && git -c a.b=init {WHERE}", "private/.git"),
        (f"cd ../other && git -C ../app -C sub {WHERE}", "private/.git"),
        (f"unset GIT_DIR GIT_WORK_TREE; git {WHERE}", "private/.git"),
        (f"cd ../other && git {WHERE}", "other/.git"),
        (f"git -C nested {WHERE}", "app/nested/.git"),
        ("cd ../other && GIT_DIR=.git git rev-parse --show-toplevel", "other"),
        ("cd ../other && git --git-dir=.git rev-parse --show-toplevel", "other"),
        (f"git init -q ../new && git -C ../new {WHERE}", "new/.git"),
        (f"git clone -q ../other ../copy 2>/dev/null && git -C ../copy {WHERE}", "copy/.git"),
        # What every git did without the wrapper.
        (f"cd ../other && command git {WHERE}", "private/.git"),
    ],
)
def test_git_acts_on_the_repository_that_is_meant(run, line, found):
    assert run(line).said == [found]


def test_input_and_status_pass_through(run):
    assert run("echo '  a  ' | git stripspace").said == ["a"]
    assert run("git rev-parse --quiet --verify missing").status == 1


def test_it_quotes_as_our_launcher_does():
    words = [f" {word}" for word in examples(st.text('a "\\\n%^'), 200)]
    script = f"Add-Type -Path {UTILS}/GitWrapper.cs; $given | % {{ [AgentSandbox.GitWrapper]::Quote($_) }}"
    assert powershell(script, words) == list(map(quote, words))
