"""The sample project under the real ansible-runner, which is AWX's engine. AWX itself is not run."""

from __future__ import annotations

import json
import shutil
import subprocess

import ansible_runner
import jinja2
import pytest
import yaml

from tests.lab.agents import STATE, Agent
from tests.lab.company import COMPANY, KEYS, LAB_INVENTORIES, build_collection
from tests.lab.controllers import oldest_ansible
from tests.lab.hosts import Host
from tests.lab.playbooks import user_environment

pytestmark = pytest.mark.thorough

AWX = COMPANY / "awx"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The oldest ansible-core, as Automation Platform has it, and the collection as a project's sync installs it."""
    folder = tmp_path_factory.mktemp("sync")
    project = shutil.copytree(COMPANY, folder / "project")
    build_collection(project / "aiagent-sandbox.tar.gz")
    variables = {**user_environment(), "ANSIBLE_COLLECTIONS_PATH": str(folder / "collections"), "PYTHONPATH": ""}
    variables["PATH"] = f"{oldest_ansible()}:{variables['PATH']}"
    argv = ["ansible-galaxy", "collection", "install", "-r", project / "collections/requirements.yml"]
    subprocess.run(argv, cwd=project, check=True, input="", capture_output=True, env=variables)
    return variables


@pytest.fixture(scope="module")
def inventory_script(environment):
    """AWX imports an inventory without the vault's password, and hands it to each job as a script."""
    sources = [f"--inventory={path}" for path in (COMPANY / "hosts.yml", *LAB_INVENTORIES)]
    exported = subprocess.run(
        ["ansible-inventory", "--list", "--export", *sources],
        input=b"",
        capture_output=True,
        check=True,
        env=environment,
    )
    return b"#!/bin/sh\ncat <<'END'\n" + exported.stdout + b"\nEND\n"


@pytest.fixture
def job(environment, inventory_script, tmp_path, monkeypatch):
    """As in AWX: a copy of the project, an inventory that lies elsewhere, no terminal input, and files that vanish."""
    monkeypatch.setattr("os.environ", environment)

    def run(playbook, limit=None, vault_password=None, **variables):
        private = tmp_path / "job"
        shutil.copytree(COMPANY, private / "project")
        (private / "inventory").mkdir()
        (private / "inventory" / "hosts").write_bytes(inventory_script)
        (private / "inventory" / "hosts").chmod(0o700)
        options = {"playbook": playbook, "extravars": variables, "limit": limit, "quiet": True, "timeout": 300}
        if vault_password:
            options.update(cmdline="--ask-vault-pass", passwords={r"Vault password:\s*?$": vault_password})
        runner = ansible_runner.run(private_data_dir=str(private), **options)
        events = list(runner.events)
        shutil.rmtree(private)
        (stats,) = (event["event_data"] for event in events if event["event"] == "playbook_on_stats")
        return runner.status, stats["artifact_data"], json.dumps(events)

    return run


def test_a_deploy_takes_its_keys_from_the_credential_type_or_the_vault(job, triage):
    kind = json.loads((AWX / "credential-type.json").read_text())
    entered = {field["id"]: f"entered-{field['id']}" for field in kind["inputs"]["fields"]}
    injected = {name: jinja2.Template(text).render(entered) for name, text in kind["injectors"]["extra_vars"].items()}
    assert injected.keys() == yaml.load((COMPANY / "group_vars/all/vault.yml").read_text(), yaml.BaseLoader).keys()
    status, artifacts, events = job("deploy.yml", "build-1", **injected)
    assert status == "successful", events
    proved = {"passed": True, "broken": [], "in_force": "new"}
    assert artifacts == {
        "sandbox_deploy_results": {"build-1": {"status": "ok", "changed": True, "agents": {"triage": proved}}}
    }
    assert "entered-anthropic_key" in triage.host.run(f"cat {STATE}/agents/triage/keys.json").stdout
    assert "entered-" not in events

    status, _artifacts, events = job("deploy.yml", "build-1", vault_password="example")
    assert status == "successful", events
    assert KEYS[0] in triage.host.run(f"cat {STATE}/agents/triage/keys.json").stdout
    assert KEYS[0] not in events


def test_the_surveys_defaults_stop_the_fleet_and_the_artifacts_say_where(job, triage):
    survey = json.loads((AWX / "survey.json").read_text())
    try:
        status, artifacts, _events = job(
            "stop.yml", **{question["variable"]: question["default"] for question in survey["spec"]}
        )
        assert status == "failed"
        results = artifacts["sandbox_stop_results"]
        assert {host: (result["status"], result["agents"]) for host, result in results.items()} == {
            "build-1": ("ok", {"triage": {"halted": True}}),
            "desk-1": ("ok", {"claude": {"halted": True}}),
            "desk-2": ("ok", {"claude": {"halted": True}}),
            "laptop-1": ("unreachable", {}),
        }
        assert Agent(Host("desk-1"), "claude").run("true").returncode == 125
    finally:
        assert job("resume.yml", "!laptops")[0] == "successful"
    assert triage.status()["state"] == "running"


def test_the_preflight_gives_its_verdict_as_an_artifact(job):
    status, artifacts, events = job("preflight.yml", "build-1")
    assert (status, artifacts["sandbox_preflight_passed"]) == ("successful", True), events


def test_verify_and_the_report_outlive_their_jobs(job, triage):
    assert job("verify.yml", "build-1")[1]["sandbox_verify_results"]["build-1"]["agents"]["triage"]["passed"]
    status, artifacts, _events = job("report.yml", "build-1,laptop-1")
    assert (status, artifacts["sandbox_report_passed"]) == ("successful", False)
    assert {host: result["status"] for host, result in artifacts["sandbox_report_results"].items()} == {
        "build-1": "passed",
        "laptop-1": "unreachable",
    }
    assert "1 of 2 hosts needs attention" in triage.host.run("cat /root/agent-report.html").stdout
