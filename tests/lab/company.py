"""Runs playbooks against the example company, as the fleet scenario has it in the lab."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from .playbooks import ansible_playbook, user_environment

PROJECT = Path(__file__).parents[2]
COMPANY = PROJECT / "examples" / "company"
LAB_INVENTORIES = [PROJECT / "molecule" / "shared" / "inventory", PROJECT / "molecule" / "fleet" / "inventory"]
VAULT = f"--vault-password-file={PROJECT}/molecule/fleet/vault-password"
KEYS = ("made-up-anthropic-key", "made-up-github-token")


def play(name, *options, succeeds=True, **variables):
    """Only a deploy gets the vault's password."""
    inventories = [f"--inventory={path}" for path in (COMPANY / "hosts.yml", *LAB_INVENTORIES)]
    argv = [*inventories, *[VAULT] * (name == "deploy"), f"--extra-vars={json.dumps(variables)}", *options]
    outcome = ansible_playbook(f"aiagent.sandbox.{name}", *argv, succeeds=succeeds, ANSIBLE_SHOW_CUSTOM_STATS="1")
    assert not any(key in outcome.output for key in KEYS)
    return outcome


def artifacts(outcome):
    return json.JSONDecoder().raw_decode(outcome.output.rpartition("RUN: ")[2])[0]


def build_collection(path):
    subprocess.run(
        ["ansible-galaxy", "collection", "build", PROJECT, "--output-path", path.parent],
        input="",
        check=True,
        capture_output=True,
        env=user_environment(),
    )
    return next(path.parent.glob("aiagent-sandbox-*.tar.gz")).rename(path)
