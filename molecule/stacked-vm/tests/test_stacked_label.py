"""A kernel that stacks AppArmor profiles on `unconfined`, with sudo-rs and uutils, as Ubuntu 26.04 has them."""

from __future__ import annotations

import re

import pytest

from tests.lab.agents import Agent, temporarily
from tests.lab.playbooks import deploy
from tests.lab.tiers import FOLDER, TARBALL, image_file

PROFILE = "$(ls -t /etc/apparmor.d/agent-sandbox.coder.* | tail -1)"
RELOAD = f"apparmor_parser -Kr {PROFILE}"
SIGNAL = "cat /proc/self/attr/current; sleep 30 & kill $! && echo sent"
MAKE_IMAGE = f"""mkdir -p {FOLDER}/bin && cd {FOLDER} && cp /usr/bin/busybox bin/ &&
chroot . /bin/busybox --install -s /bin && tar -cf {TARBALL} ."""


@pytest.fixture
def coder(lab):
    return Agent(lab, "coder")


def assert_stacked_and_signals(agent):
    label, sent = agent.sh(SIGNAL, check=True).stdout.splitlines()
    assert re.fullmatch(rf"agent-sandbox\.{agent.name}\.\w+//&unconfined \(enforce\)", label)
    assert sent == "sent"


def test_the_label_is_stacked(coder):
    assert_stacked_and_signals(coder)


def test_signals_need_the_rules_for_stacked_peers(lab, coder):
    with temporarily(lab, f"grep -v '//&' {PROFILE} | apparmor_parser -Kr", RELOAD):
        refused = coder.sh(SIGNAL)
    assert refused.stdout.endswith("(enforce)\n")
    assert "Permission denied" in refused.stderr


# Ubuntu ships such profiles for busybox, browsers and editors. One name sorts before the agent's, and one after.
@pytest.mark.parametrize("name", ["aaa", "zzz"])
def test_a_program_with_a_profile_of_its_own_stays_confined_and_can_be_signalled(lab, coder, name):
    parser = f"echo 'profile {name} /usr/local/bin/busybox flags=(unconfined) {{}}' | apparmor_parser -K"
    script = "busybox sh -c 'cat /proc/$$/attr/current; kill -0 $PPID && echo $$ >/tmp/pid; exec sleep 30' &"
    script += " for try in $(seq 99); do test -s /tmp/pid || sleep .2; done; kill $! && echo sent"
    with temporarily(lab, f"cp /usr/bin/busybox /usr/local/bin; {parser}r", f"rm /usr/local/bin/busybox; {parser}R"):
        label, _mode, sent = coder.sh(script, check=True).stdout.split()
    assert {part.rsplit(".", 1)[0] for part in label.split("//&")} == {name, "agent-sandbox.coder"}
    assert sent == "sent"


def test_the_stacked_profile_is_what_refuses_the_canary(lab, coder):
    with temporarily(lab, f"sed 's|^  / r,|  /** r,|' {PROFILE} | apparmor_parser -Kr", RELOAD):
        assert "that the profile does not list, which must be refused" in coder.broken()["apparmor.profile"]


def test_a_stacked_profile_that_only_complains_starts_nothing(lab, coder):
    with temporarily(lab, f"{RELOAD} --complain", RELOAD):
        refused = coder.run("echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "is not loaded and enforcing" in refused.stderr


def test_a_container_deploys_through_sudo_rs(lab):
    """A container's first process asks for the profile itself. In the other tiers systemd does."""
    assert "sudo-rs" in lab.run("sudo --version 2>&1").stdout
    assert lab.run("readlink /usr/bin/tee").stdout == "coreutils\n"
    lab.run(MAKE_IMAGE)
    agents = {"boxed": {"isolation": "podman", "image": image_file(lab)}}
    deploy(lab.name, agents, ansible_user="admin", ansible_become=True)
    assert_stacked_and_signals(Agent(lab, "boxed"))
