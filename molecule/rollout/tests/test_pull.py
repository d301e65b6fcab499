"""The recipe for laptops, with the commands that the manual gives."""

from __future__ import annotations

import re
import shutil
import subprocess

import pytest

from tests.lab.agents import Agent
from tests.lab.company import COMPANY, PROJECT, build_collection
from tests.lab.hosts import Host

PULL = "systemctl start agent-pull.service"
COMMIT = "cd /srv/company && git add . && git -c user.name=lab -c user.email=lab@corp.example commit -qm change"
LIST_TO_STOP = "sed -i 's/stop: ../stop: [claude]/' /srv/company/group_vars/laptops.yml"
UNDO = "cd /srv/company && git checkout HEAD~ -- ."


@pytest.fixture
def laptop(tmp_path):
    host, company = Host("pulling"), shutil.copytree(COMPANY, tmp_path / "company")
    (company / "group_vars/all/lab.yml").write_text('sandbox_defaults: {waive: [limits.memory]}\nclaude_version: ""\n')
    build_collection(tmp_path / "aiagent-sandbox.tar.gz")
    archive = subprocess.run(["tar", "-cC", tmp_path, "."], capture_output=True, check=True).stdout
    try:
        host.start("debian13")
        host.wait()
        subprocess.run([*host.ssh(), "tar -xC /srv --no-overwrite-dir"], input=archive, check=True)
        host.run(f"groupadd --users alice developers && git init -q /srv/company && {COMMIT}")
        host.run("ln -s /usr/bin/true /usr/local/bin/claude")
        yield host
    finally:
        host.stop()


def test_a_laptop_deploys_and_stops_itself(laptop):
    claude = Agent(laptop, "claude")
    recipe = re.search(r"## Laptops.*?```sh\n(.*?)```", (PROJECT / "docs/fleet.md").read_text(), re.DOTALL)[1]
    laptop.run("hostname desk-1")
    variables = "LC_ALL=C.UTF-8 REPOSITORY=file:///srv/company PASSWORD=example"
    laptop.run(f"export {variables}; cd /srv/company; cp ../*.tar.gz .; set -e\n{recipe}")
    laptop.run("rm /srv/company/*.tar.gz")
    laptop.run("systemctl is-enabled agent-pull.timer && systemctl stop agent-pull.timer agent-pull.service")

    assert laptop.run(PULL, check=False).returncode != 0
    assert "is among the laptops" in laptop.run("journalctl --sync; journalctl -u agent-pull").stdout
    laptop.run(f"hostname laptop-1; {PULL} || {{ journalctl -u agent-pull -n 40; false; }}")
    claude.run("true", check=True)

    laptop.run(f"{LIST_TO_STOP}; echo '    typo: true' >>/srv/company/group_vars/workstations.yml")
    assert laptop.run(f"{COMMIT} && {PULL}", check=False).returncode != 0
    assert "agents_to_stop" in claude.run("true").stderr

    laptop.run(f"{UNDO} && {COMMIT} && {PULL}")
    claude.run("true", check=True)
    laptop.run(f"agent-sandbox stop claude --reason emergency && {PULL}")
    assert "emergency" in claude.run("true").stderr

    # Nor is a stop lifted that came while the list already had the agent.
    laptop.run(f"agent-sandbox resume claude; {LIST_TO_STOP}; {COMMIT} && {PULL}")
    laptop.run(f"agent-sandbox stop claude --reason emergency; {UNDO} && {COMMIT} && {PULL}")
    assert claude.status()["halt"]["later_reason"] == "emergency"
