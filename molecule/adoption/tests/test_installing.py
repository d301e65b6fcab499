"""The example, from an installed copy of the collection and with the checkout out of reach."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.hosts import SSH_CONFIG

PROJECT = Path(__file__).resolve().parents[3]


class User:
    """Somebody with a home of their own, and Ansible's default settings."""

    def __init__(self, home, lab):
        self.home, self.lab = home, lab
        self.collection = home / ".ansible/collections/ansible_collections/aiagent/sandbox"
        self.project = home / "agents"

    def run(self, *argv, succeeds=True):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "COLUMNS": "200",
        }
        environment.update(ANSIBLE_SSH_ARGS=f"-F {SSH_CONFIG}", TEST_HOST=self.lab.name)
        folder = self.project if self.project.exists() else self.home
        done = subprocess.run(
            argv, cwd=folder, env=environment, input="", capture_output=True, text=True, timeout=600, check=False
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    def install(self, source):
        self.run("ansible-galaxy", "collection", "install", source)
        shutil.copytree(self.collection / "examples/first-agent", self.project)
        hosts = self.project / "hosts.yml"
        hosts.write_text(hosts.read_text().replace("my-host.example", self.lab.name))
        return self

    def installed_files(self):
        return {
            path.relative_to(self.collection) for path in self.collection.rglob("*") if "__pycache__" not in path.parts
        }


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as one commit, so that what is not committed yet is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    git = [
        "git",
        f"--git-dir={folder}/.git",
        f"--work-tree={PROJECT}",
        "-c",
        "user.name=lab",
        "-c",
        "user.email=lab@lab.invalid",
    ]
    for argv in (["git", "init", "-q", folder], [*git, "add", "--all"], [*git, "commit", "-qm", "Snapshot"]):
        subprocess.run(argv, check=True)
    return folder


@pytest.fixture(scope="module")
def from_git(lab, repository, tmp_path_factory):
    return User(tmp_path_factory.mktemp("git"), lab).install(f"git+file://{repository}")


@pytest.fixture(scope="module")
def from_tarball(lab, tmp_path_factory):
    user = User(tmp_path_factory.mktemp("tarball"), lab)
    user.run("ansible-galaxy", "collection", "build", PROJECT)
    return user.install(next(user.home.glob("*.tar.gz")))


def is_bare(lab):
    return lab.run("test -e /usr/local/bin/agent-sandbox", check=False).returncode == 1


def test_both_sources_install_the_same_files(from_git, from_tarball):
    assert from_git.installed_files() == from_tarball.installed_files()


def test_from_a_git_url_the_example_deploys_verifies_and_runs(lab, from_git):
    assert is_bare(lab)
    for playbook in ("deploy", "verify"):
        output = from_git.run("ansible-playbook", "-i", "hosts.yml", f"aiagent.sandbox.{playbook}")
        assert "surveyor" in output
        # Some releases of 2.16 say this of their own task that checks a role's arguments.
        assert not re.search("DEPRECATION WARNING]: (?!Using a mapping for `action`)", output)
    assert "Surveyed" in lab.run("agent-sandbox run surveyor").stdout
    from_git.run(
        "ansible-playbook", "-i", "hosts.yml", "aiagent.sandbox.remove", "-e", "sandbox_only=all sandbox_purge=yes"
    )


def test_from_the_tarball_the_molecule_example_deploys_verifies_and_cleans_up(lab, from_tarball):
    assert is_bare(lab)
    output = from_tarball.run("molecule", "test")
    assert "'target': 'paste.example'" in output
    assert is_bare(lab)


def test_the_molecule_example_fails_for_a_policy_that_grants_too_much(from_tarball):
    with open(from_tarball.project / "group_vars/all.yml", "a") as policy:
        policy.write('    network: {allow: "*"}\n')
    output = from_tarball.run("molecule", "test", succeeds=False)
    assert "failed: [test-host] (item={'target': 'paste.example'" in output
