"""The proof, a service and a person's work, on the oldest Python and git and on the newest systemd, Python and git."""

from __future__ import annotations

import re

import pytest

from tests.lab.agents import Agent, eventually, temporarily
from tests.lab.people import ask
from tests.lab.repositories import LAYOUTS, commit

STATE = "git status --porcelain=v2 --branch; git ls-files --stage; git stash list; git for-each-ref refs/heads"
SPARSE_WORK = "echo new >in/new; git add in/new; git commit -qm new; echo staged >in/f; git add in/f"


def test_the_host_has_the_versions_that_it_stands_for(lab):
    found = lab.run("python3 -V; git --version; systemctl --version | head -n 1").stdout.splitlines()
    python, git, systemd = (tuple(map(int, re.search(r" ([\d.]+)", line)[1].split(".")[:2])) for line in found)
    if lab.name == "company-oldest":
        assert (python, git) == ((3, 9), (2, 34))
    else:
        assert python >= (3, 14) and git >= (2, 53) and systemd >= (262,)


@pytest.mark.parametrize("name", ["coder", "server"])
def test_the_proof_holds(lab, name):
    results = {control: found["result"] for control, found in Agent(lab, name).proof().items()}
    untested = {control for control, result in results.items() if result != "held"}
    # Container hosts have neither AppArmor nor cgroup controllers.
    assert untested == {"apparmor.profile", "limits.memory", "limits.tasks"}


def test_the_service_answers_and_python_warns_of_nothing(lab, in_team):
    assert "serve.sh" in lab.run("curl -sf http://127.0.0.1:8000/").stdout
    assert in_team.confined("curl -sfo /dev/null https://listed.example").stderr == ""
    assert not re.search(r"Traceback|\w+Warning:", lab.run("journalctl -b --namespace='*'").stdout)


def test_commits_cross_during_the_run_signed_and_past_the_hooks(in_team):
    in_team.bare("printf '#!/bin/sh\\necho checked >>$1' >.git/hooks/commit-msg; chmod +x .git/hooks/commit-msg")
    with in_team.in_background(commit("agents")) as run:
        eventually(lambda: in_team.bare("git log -1 --format=%s").stdout == "agents checked\n")
        in_team.bare("git verify-commit HEAD && git branch danas")
        eventually(lambda: ask(run, "git rev-parse -q --verify danas >/dev/null; echo $?") == "0")
        inside = run.communicate(f"echo more >>one; git stash -q; git switch -qc topic; git mv one two; {STATE}\n")[0]
    assert in_team.bare(STATE).stdout == inside
    in_team.bare("git fsck --strict")


@pytest.mark.parametrize("layout", ["partial", "sparse index"])
def test_a_sparse_checkout_comes_back_as_the_agent_left_it(in_team, layout):
    in_team.bare(f"set -e; git clone -q . app; rm -rf .git\n{LAYOUTS[layout]}\ncd here")
    here = in_team.at(f"{in_team.folder}/here")
    here.bare("git sparse-checkout set in")
    inside = here.confined(f"set -e; {SPARSE_WORK}; {STATE}").stdout
    assert here.bare(STATE).stdout == inside
    assert here.bare("git log -1 --format=%s").stdout == "new\n"


def test_a_held_file_waits_and_a_run_can_be_undone(in_team):
    in_team.bare("echo mine >.envrc; echo idea >notes; echo staged >one; git add one")
    before = in_team.bare(f"{STATE}; cat notes").stdout
    in_team.confined(f"rm notes; {commit('agents')} echo new >.envrc")
    assert in_team.bare("cat .envrc").stdout == "mine\n"
    in_team.bare("agent-sandbox accept --yes")
    assert in_team.bare("cat .envrc").stdout == "new\n"
    in_team.bare("agent-sandbox undo 1")
    assert in_team.bare(f"{STATE}; cat notes").stdout == before


def test_our_git_starts_no_file_system_monitor(lab, in_team):
    """Before git 2.36, core.fsmonitor=false would run the first program of that name on PATH."""
    alarm = f"printf '#!/bin/sh\\ntouch {in_team.folder}.rang; exit 1' | install /dev/stdin /usr/local/bin/false"
    with temporarily(lab, alarm, "rm /usr/local/bin/false"):
        in_team.bare("echo staged >one; git add one; git config core.fsmonitor /usr/local/bin/false")
        in_team.confined(commit("agents"))
        in_team.bare("agent-sandbox undo")
    assert lab.run(f"test -e {in_team.folder}.rang", check=False).returncode == 1
