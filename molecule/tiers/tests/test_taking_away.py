"""Each thing that makes a tier's wall is taken away. The proof must go red, and nothing may start."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent, program_edit, temporarily

ENGINES, ARRIVAL, STRIPPING = (
    "_platform/linux/privileged/tiers/engines.py",
    "_inside/linux/container_init.py",
    "_platform/linux/privileged/tiers/hardening.py",
)
# For each tier: an edit, the control, and the evidence.
EDITS = {
    "nspawn": [
        ((ARRIVAL, "install(program)\n", "pass\n"), "process.privileges", "make a set-uid file: worked"),
        (
            (ENGINES, '"--quiet", ', '"--quiet", "--as-pid2", '),
            "process.visibility",
            "not true: it heads a process tree",
        ),
    ],
    "docker": [
        (
            (ENGINES, 'f"--network=container:{anchor_for(container.instance)}"', '"--network=host"'),
            "network.direct",
            "host's loopback: worked",
        ),
        ((ENGINES, '"--cap-drop=all", ', ""), "process.privileges", "not true: its capability bounding set is empty"),
        ((STRIPPING, "kernel.detach(path)", "pass"), "files.read", "found /etc/hostname"),
    ],
    "podman": [
        ((ENGINES, '"--ipc=private"', '"--ipc=host"'), "process.ipc", "find the host's shared memory: worked"),
        ((STRIPPING, "add=INERT | kernel.READ_ONLY", "add=INERT"), "files.write", "not true: its root"),
    ],
}


@pytest.mark.tiers(*EDITS)
def test_a_weakened_wall_goes_red_and_starts_nothing(lab, tier):
    agent = Agent(lab, tier)
    for edit, control, evidence in EDITS[tier]:
        with temporarily(lab, *program_edit(*edit)):
            assert evidence in agent.broken()[control]
            refused = agent.run("echo", "ran")
        assert (refused.returncode, refused.stdout) == (125, "")
        assert "the confinement is incomplete" in refused.stderr


@pytest.mark.tiers("chroot")
def test_a_chroot_without_its_image_goes_red(lab, tier):
    """The rest of its wall is the native one."""
    with temporarily(
        lab, *program_edit("_platform/linux/privileged/tiers/hooks.py", "image_root.pivot_to(overlay)", "pass")
    ):
        assert "in place of the image's: worked" in Agent(lab, tier).broken()["files.read"]
