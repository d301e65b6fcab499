"""Runs playbooks against lab hosts, as a user would from a shell."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .hosts import SSH_CONFIG

CONNECTION = {
    "ansible_user": "root",
    "ansible_ssh_args": f"-F {SSH_CONFIG}",
    "ansible_python_interpreter": "/usr/bin/python3",
}


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str

    @property
    def changed(self):
        return any(int(count) for count in re.findall(r" changed=(\d+) ", self.output))

    @property
    def text(self):
        """The output without Ansible's line folding."""
        return " ".join(self.output.split())


def user_environment():
    """Without Molecule's own settings, which would leak into a run."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return {**environment, "ANSIBLE_COLLECTIONS_PATH": os.environ["SANDBOX_COLLECTIONS"], "ANSIBLE_NOCOLOR": "1"}


def ansible_playbook(*argv, succeeds=True, **settings):
    done = subprocess.run(
        ["ansible-playbook", *argv], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, text=True, env={**user_environment(), **settings}, timeout=600, check=False,
    )  # fmt: skip
    assert succeeds is None or (done.returncode == 0) == succeeds, done.stdout
    return Outcome(done.returncode, done.stdout)


def run_playbook(playbook, host, variables=None, *options, succeeds=True):
    """Run a playbook such as aiagent.sandbox.deploy, or a list of tasks. With succeeds=None, it may pass or fail."""
    with tempfile.TemporaryDirectory() as folder:
        inventory = Path(folder, "hosts.json")
        inventory.write_text(
            json.dumps({"all": {"hosts": {host: {**CONNECTION, **(variables or {})}}}}, ensure_ascii=False)
        )
        if isinstance(playbook, list):
            play = {"hosts": "all", "gather_facts": False, "vars": {"ansible_pipelining": True}, "tasks": playbook}
            playbook = Path(folder, "play.json")
            playbook.write_text(json.dumps([play], ensure_ascii=False))
        return ansible_playbook("-i", inventory, playbook, *options, succeeds=succeeds)


def deploy(host, agents, *options, succeeds=True, **variables):
    """Deploys these agents and leaves the host's others alone, since the tests of a scenario share its host."""
    return deploy_whole(host, agents, *options, succeeds=succeeds, **{"sandbox_only": list(agents), **variables})


def deploy_whole(host, agents, *options, succeeds=True, **variables):
    """Deploys `agents` as the host's whole policy, which removes any other."""
    return run_playbook(
        "aiagent.sandbox.deploy", host, {"sandbox_agents": agents, **variables}, *options, succeeds=succeeds
    )


def verify(host, *options, succeeds=True, **variables):
    return run_playbook("aiagent.sandbox.verify", host, variables, *options, succeeds=succeeds)


def remove(host, only, *options, succeeds=True, **variables):
    return run_playbook(
        "aiagent.sandbox.remove", host, {"sandbox_only": only, **variables}, *options, succeeds=succeeds
    )
