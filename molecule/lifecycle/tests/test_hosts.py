"""Invalid policies, and unusual hosts."""

from __future__ import annotations

import subprocess
from pathlib import Path

import pytest

from tests.lab.agents import STATE
from tests.lab.playbooks import deploy, remove, run_playbook, verify

PROJECT = Path(__file__).parents[3]


def test_every_error_is_reported_at_once_before_anything_changes(fresh, policy, snapshot):
    fresh.run("""useradd agent-taken; groupadd agent-group; mkdir -m 700 /srv/roots /opt/ram
        mount -t ramfs -o mode=700 ramfs /opt/ram; chown alice /opt/ram
        ln -s /etc /srv/work/planted; ln -s /run /srv/alias""")
    mistakes = {
        "typo": ({"servce": True}, "typo.servce: there is no such key. Did you mean service?"),
        "type": ({"limits": {"tasks": "many"}}, "type.limits.tasks: 'many' is not a whole number"),
        "relative": ({"files": {"read": ["src"]}}, "relative.files.read[0]: 'src' is not an absolute path"),
        "newline": ({"files": {"read": ["/srv/a\nb"]}}, "'/srv/a\\nb' holds a control character"),
        "taken": ({}, "the account agent-taken"),
        "group": ({}, "the group agent-group"),
        "etc": ({"files": {"write": ["/etc"]}}, "'/etc' would let the agent change what the host runs"),
        "root": ({"files": {"read": ["/"]}}, "'/' would show the whole host"),
        "ours": ({"files": {"read": [f"{STATE}/agents"]}}, f"would expose {STATE}"),
        "own-code": ({"files": {"write": ["/sandbox/code"]}}, "the agent's own code"),
        "alias": ({"files": {"read": ["/srv/alias"]}}, "'/srv/alias' leads to /run"),
        "planted": (
            {"files": {"read": ["/srv/work/planted"]}},
            "/srv/work/planted is a link that someone other than root can change",
        ),
        "home": ({"files": {"write": ["/home/alice"]}}, "run commands as alice"),
        "missing": ({"files": {"read": ["/srv/nonesuch"]}}, "'/srv/nonesuch' does not exist on this host"),
        "hide": ({"files": {"read": ["/srv/docs"], "hide": ["/srv/docs/later"]}}, "would be visible once it did"),
        "roots": (
            {"files": {"write": ["/srv/roots"]}},
            "'/srv/roots' belongs to root, and agent-roots may not write it",
        ),
        "ram": ({"files": {"write": ["/opt/ram"]}}, "cannot be idmapped"),
        "limit": (
            {"limits": {"memory": "1G"}},
            "no cgroup v2 memory controller. Boot with cgroup v2 and that controller.",
        ),
        "no-code": ({"code": "nonesuch"}, "no-code.code: 'nonesuch' is not a folder on the controller"),
        "no-gpu": (
            {"gpu": True},
            "no-gpu.gpu.devices: this cannot be enforced, because the host has no NVIDIA, AMD or Intel GPU",
        ),
        "dot-file": (
            {"files": {"write": ["/home/alice/.bashrc"]}},
            "'/home/alice/.bashrc' would let the agent log in or run",
        ),
        "undefined": (
            {"secrets": {"A": "s3cret", "B": "{{ nonesuch }}"}},
            "undefined.secrets.B: 'nonesuch' is undefined",
        ),
        "lookup": (
            {"secrets": {"A": "s3cret", "B": "{{ lookup('file', '/nonesuch') }}"}},
            "lookup.secrets.B: its value cannot be templated",
        ),
        "secret": ({"secrets": {"KEY": ["s3cret"]}}, "secret.secrets.KEY: its value is not text"),
    }
    before = snapshot()
    outcome = deploy(
        fresh.name,
        {"good": {**policy, "waive": "{{ omit }}"}, **{name: agent for name, (agent, _message) in mistakes.items()}},
        succeeds=False,
    )
    assert [message for _agent, message in mistakes.values() if message not in outcome.text] == []
    assert f"The policy has {len(mistakes)} problems" in outcome.text
    assert "s3cret" not in outcome.output
    assert snapshot() == before


@pytest.mark.thorough
def test_the_remedy_for_roots_folder_works(fresh, worker):
    deploy(fresh.name, {"worker": {}})
    fresh.run("mkdir -m 700 /srv/roots && setfacl -R -m u:agent-worker:rwX /srv/roots")
    deploy(fresh.name, {"worker": {"files": {"write": "/srv/roots"}}})
    worker.sh("touch /srv/roots/new", check=True)


def test_a_missing_package_is_named_or_installed(fresh, worker):
    fresh.run("dpkg --remove --force-depends passwd && mv /opt/lab-packages /opt/away")
    assert "The package passwd (for useradd) is missing" in deploy(fresh.name, {"worker": {}}, succeeds=False).text
    fresh.run("mv /opt/away /opt/lab-packages")
    fresh.run("""echo 'DPkg::Pre-Invoke {"echo $https_proxy >/run/proxy-of-apt";};' >/etc/apt/apt.conf.d/90-lab""")
    task = {"aiagent.sandbox.deploy": {}, "environment": {"https_proxy": "http://proxy.example:3128"}}
    run_playbook([task], fresh.name, {"sandbox_agents": {"worker": {}}})
    assert fresh.run("cat /run/proxy-of-apt").stdout == "http://proxy.example:3128\n"
    worker.run("true", check=True)

    fresh.run("mv /usr/bin/python3 /usr/bin/away")
    assert "the package python3" in deploy(fresh.name, {"worker": {}}, succeeds=False).text


def test_a_user_with_become_on_a_strict_host_without_dbus(fresh, worker, policy):
    fresh.run("echo 'Defaults umask=0077' >/etc/sudoers.d/strict; systemctl mask --now dbus.socket dbus.service")
    assert (
        "This needs root"
        in deploy(fresh.name, {"worker": policy}, ansible_user="admin", ansible_become=False, succeeds=False).text
    )
    deploy(fresh.name, {"worker": policy}, ansible_user="admin")
    assert fresh.run("su admin -c 'sudo agent-sandbox run worker hello'").stdout == '["hello"]\n'
    verify(fresh.name, ansible_user="admin")
    assert remove(fresh.name, "all", ansible_user="admin").changed


@pytest.mark.thorough
def test_the_built_collection_deploys_to_its_own_host(lab, tmp_path):
    lab.start("debian13")
    subprocess.run(
        ["ansible-galaxy", "collection", "build", PROJECT, "--output-path", tmp_path], check=True, capture_output=True
    )
    lab.wait()
    with next(tmp_path.glob("*.tar.gz")).open("rb") as tarball:
        subprocess.run([*lab.ssh(user="admin"), "cat >collection.tar.gz"], stdin=tarball, check=True)
    script = """set -e; export LC_ALL=C.UTF-8
        ansible-galaxy collection install collection.tar.gz
        cp -r .ansible/collections/ansible_collections/aiagent/sandbox/examples/first-agent . && cd first-agent
        echo localhost >local.ini
        for playbook in deploy deploy verify; do
            ansible-playbook -c local -i local.ini aiagent.sandbox.$playbook </dev/null
        done
        ! ansible-playbook -c local -i local.ini aiagent.sandbox.deploy \\
            -e "{sandbox_defaults: {files: {write: $PWD/files}}}" </dev/null"""
    done = subprocess.run([*lab.ssh(user="admin"), script], input="", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("changed=1") == 1
    assert "from which its code or policy is deployed" in " ".join(done.stdout.split())
