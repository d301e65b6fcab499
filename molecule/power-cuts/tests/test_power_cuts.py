"""Deploys that a reset of the VM cuts short, and moves to and from a volume that are killed at each step."""

from __future__ import annotations

import contextlib
import subprocess

import pytest

from tests.lab.agents import STATE, boot_id, eventually, temporarily
from tests.lab.playbooks import remove
from tests.lab.replays import FOLDER
from tests.lab.two_policies import TwoPolicies

RESET = "echo b >/proc/sysrq-trigger"
PLACE = f"{STATE}/data/moved"
MOVE = f"""
import os, sys
sys.path.insert(0, "/usr/local/bin/agent-sandbox")
from agent_sandbox._platform.linux.resources.units import Manager
from agent_sandbox._platform.linux.resources.volumes import Volume
volume = Volume("{PLACE}", int(os.environ["MEBIBYTES"]) << 20 or None, Manager())
volume.apply(None)
print(volume.drift())
"""
CONTENT = f"""mkdir -p {PLACE}/home/deep; cd {PLACE}/home; echo precious >deep/file; ln deep/file twin
    ln -s /etc link; mkfifo pipe; chown -Rh alice: .; chmod 0 deep"""
LISTING = f"""cd {PLACE}; find . -mindepth 1 ! -type d -printf '%p %u %m %n %l\\n' -o -printf '%p %u %m\\n' | sort
    cat home/twin; stat -c %U /etc"""


@pytest.fixture(scope="module")
def two(lab, tmp_path_factory):
    return TwoPolicies(lab, tmp_path_factory.mktemp("code"), new={"limits": {"disk": "64M"}})


@pytest.mark.parametrize(
    ("side", "words"),
    [("old", f"os.remove {STATE}/data/.twofold.img"), ("new", "start -- agent-sandbox-twofold.service")],
)
def test_a_reset_half_way(lab, two, side, words):
    """At the last step of the move off the volume, and just after the switch."""
    lab.run("sync")
    first_boot = boot_id(lab)
    with contextlib.suppress(subprocess.TimeoutExpired):
        two.replays[side].interrupt(words, RESET, timeout=150)
    eventually(lambda: boot_id(lab) not in (None, first_boot), 400)
    lab.wait()
    assert two.assert_never_open() == {"old": "stopped", "new": "new"}[side]
    two.assert_converges(side)


def test_its_log_is_apart_from_the_hosts(lab, two):
    pid = lab.run(f"pgrep -u {two.agent.account} -x sleep").stdout.strip()
    assert lab.run(f"ls /proc/{pid}/root/run/systemd/journal").stdout == ""
    eventually(lambda: "on the new side" in two.agent.logs())
    assert "on the new side" not in lab.run("journalctl -b").stdout
    assert "max 64.0M" in lab.run("journalctl -b --namespace=agent-twofold").stdout


def test_a_move_that_is_killed_at_any_step_loses_nothing(lab, two):
    lab.run(f"cat >/root/move.py; {CONTENT}", input=MOVE)
    whole = lab.run(LISTING).stdout
    sizes, step, finished = [32, 48, 0], 0, set()
    while len(finished) < len(sizes):
        step += 1
        for size in sizes:
            setting = f"export MEBIBYTES={size}"
            if lab.run(f"{setting}; python3 {FOLDER}/interrupter.py /root/move.py {step} true", check=False).stdout:
                finished.add(size)
            assert lab.run(f"{setting}; python3 /root/move.py; {LISTING}").stdout == f"None\n{whole}", (size, step)
        assert step < 50
    lab.run(f"head -c 40M /dev/urandom >{PLACE}/large")
    assert "stays as it was" in lab.run("MEBIBYTES=32 python3 /root/move.py", check=False).stderr
    with temporarily(lab, f"mount -t tmpfs own {PLACE}/home/deep", f"umount {PLACE}/home/deep"):
        assert "Something is mounted" in lab.run("MEBIBYTES=64 python3 /root/move.py", check=False).stderr
    assert lab.run(f"rm {PLACE}/large; {LISTING}; rm -r {PLACE}").stdout == whole


def test_a_removal_keeps_the_data_in_a_plain_folder(lab, two):
    remove(lab.name, "all")
    left = lab.run(f"cat {two.agent.data}/file; losetup; ls -A {STATE}/data; find /etc/systemd -name '*agent*'")
    assert left.stdout == "precious\ntwofold\n"
