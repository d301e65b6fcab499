"""limits.disk, on real loop devices. Its name puts it before the reboot, which the volume must outlast."""

from __future__ import annotations

import pytest

from tests.lab.agents import STATE, Agent, temporarily

FOLDER = f"{STATE}/data/limited"
FILL = "for folder in /tmp /dev/shm ~; do fallocate -l 20M $folder/filler 2>/dev/null && echo $folder; done; true"


@pytest.fixture
def limited(lab):
    return Agent(lab, "limited")


def test_data_and_temporary_files_share_the_limit(lab, limited):
    assert Agent(lab, "limited-not").sh(f"{FILL}; rm ~/filler").stdout.split() == ["/tmp", "/dev/shm", "/sandbox/home"]
    assert limited.sh(FILL).stdout.split() == ["/tmp", "/dev/shm"]
    assert lab.run(f"ls {FOLDER}/temp").stdout == "", "what a run left is gone"


def test_a_full_volume_blocks_neither_a_start_nor_the_proof(lab, limited):
    with temporarily(lab, f"cat /dev/zero >{FOLDER}/filler; true", f"rm {FOLDER}/filler"):
        assert limited.proof()["limits.disk"]["result"] == "held"


def test_nothing_starts_without_the_volume(lab, limited):
    with temporarily(lab, f"umount {FOLDER}", f"systemctl start {FOLDER}"):
        assert "limits.disk" in limited.run("true").stderr
