"""An index large enough to be mapped, and copied while the run starts."""

from __future__ import annotations

import contextlib
import subprocess
import threading

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._git import staging
from ansible_collections.aiagent.sandbox.plugins.module_utils._system import portable

from tests.lab.repositories import commit
from tests.unit.checkout.runs import Run, leftovers, sh

STATE = "git ls-files --stage | cksum"


@pytest.fixture
def large(app):
    rows = 'seq -f "100644 $(git rev-parse :one)\tmany/%g" 4000; echo "160000 $(git rev-parse HEAD)\tsub"'
    sh(
        app,
        f"{commit('.env')}{commit('zeta')} ({rows}) | git update-index --index-info; git commit -qm many; "
        "echo key | tee .env >zeta",
    )
    assert (app / ".git/index").stat().st_size > staging.LARGE_INDEX
    return app


def test_git_waits_for_the_copy_and_the_start_does_not(large, monkeypatch):
    may_write, run = threading.Event(), threading.Thread.run
    monkeypatch.setattr(threading.Thread, "run", lambda thread: may_write.wait(30) and run(thread))
    running = Run(large)
    with subprocess.Popen(
        ["sh", "-c", STATE], env={"GIT_DIR": running.private}, stdout=subprocess.PIPE, text=True
    ) as reader:
        with pytest.raises(subprocess.TimeoutExpired):
            reader.wait(0.2)
        may_write.set()
        assert reader.stdout.read().strip() == sh(large, STATE)
    before = (large / ".git/index").stat()
    assert (running.end(), leftovers(large), (large / ".git/index").stat().st_mtime_ns) == ("", [], before.st_mtime_ns)


@pytest.mark.parametrize("has_leases", [True, False])
@pytest.mark.parametrize("version", [2, 4])
def test_it_works_as_a_small_one_does(large, monkeypatch, has_leases, version):
    if not has_leases:
        monkeypatch.setattr(portable, "lease", lambda _fd: contextlib.nullcontext(False))
    sh(large, f"git update-index --index-version {version}")
    running = Run(large, hide=[".env", "zeta"])
    assert running.protected == ["sub"]
    assert running("git ls-files -t .env zeta; touch theirs; git add theirs").split() == ["S", ".env", "S", "zeta"]
    sh(large, "touch mine; git add mine")
    assert running.end() == ""
    assert sh(large, "git diff --cached --name-only").split() == ["mine", "theirs"]
