"""Each part of a tier's confinement is taken away. The proof must go red, and nothing may start."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent, program_edit, temporarily

TIERS = "_platform/linux/privileged/tiers"
ENGINES, CONTAINER, HARDENING = f"{TIERS}/engines.py", f"{TIERS}/container.py", f"{TIERS}/hardening.py"
INIT = "_inside/linux/container_init.py"
# For each tier: an edit, the control, and the evidence.
EDITS = {
    "nspawn": [
        (
            (INIT, "seccomp.install(bytes.fromhex(program))", "pass"),
            "process.privileges",
            "make a set-uid file: worked",
        ),
        (
            (ENGINES, '"--quiet", ', '"--quiet", "--as-pid2", '),
            "process.visibility",
            "not true: it heads a process tree",
        ),
    ],
    "docker": [
        (
            (ENGINES, 'f"--network=container:{ensure_running(container.instance)}"', '"--network=host"'),
            "network.direct",
            "host's loopback: worked",
        ),
        ((CONTAINER, '"--cap-drop=all", ', ""), "process.privileges", "not true: its capability bounding set is empty"),
        ((HARDENING, "kernel.detach(path)", "pass"), "files.read", "found /etc/hostname"),
    ],
    "podman": [
        ((CONTAINER, '"--ipc=private"', '"--ipc=host"'), "process.ipc", "find the host's shared memory: worked"),
        ((HARDENING, "add=INERT | kernel.READ_ONLY", "add=INERT"), "files.write", "not true: its root"),
    ],
}


@pytest.mark.tiers(*EDITS)
def test_a_weakened_container_goes_red_and_starts_nothing(lab, tier):
    agent = Agent(lab, tier)
    for edit, control, evidence in EDITS[tier]:
        with temporarily(lab, *program_edit(*edit)):
            assert evidence in agent.broken()[control]
            refused = agent.run("echo", "ran")
        assert (refused.returncode, refused.stdout) == (125, "")
        assert "the confinement is incomplete" in refused.stderr


@pytest.mark.tiers("chroot")
def test_a_chroot_without_its_image_goes_red(lab, tier):
    """The rest of its confinement is the native one."""
    with temporarily(lab, *program_edit(f"{TIERS}/hooks.py", "image_root.pivot_to(overlay)", "pass")):
        assert "in place of the image's: worked" in Agent(lab, tier).broken()["files.read"]
