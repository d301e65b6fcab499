"""`gpu: true`, against fake device nodes. No real GPU is used."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent, host_wide_drop_in, temporarily
from tests.lab.gpus import SHOWN, USE, USED, WITHHELD, fake_gpus
from tests.lab.playbooks import deploy


@pytest.fixture(scope="module")
def runner(lab):
    with fake_gpus(lab):
        deploy(lab.name, {"runner": {"gpu": True, "users": ["alice"]}})
        yield Agent(lab, "runner")
        deploy(lab.name, {"runner": {"state": "absent", "purge": True}})


def test_devices_and_libraries_are_granted_without_a_group(lab, runner):
    assert runner.unconfined("true <>/dev/kfd").returncode != 0
    assert runner.sh(USE, check=True).stdout == USED
    assert lab.run("cd ~; agent-sandbox exec runner sh", user="alice", input=USE).stdout == USED
    assert lab.run("stat -c '%U:%G %a' /dev/kfd").stdout == "root:video 660\n"
    assert runner.proof()["gpu.devices"]["result"] == "held"


def test_the_display_and_roots_nodes_are_withheld(runner):
    assert runner.run("ls", *WITHHELD, SHOWN[0]).stdout.split() == [SHOWN[0]]
    assert runner.sh("touch /dev/new || touch /dev/dri/new || chmod 666 /dev/kfd").returncode != 0


def test_they_are_hidden_by_default(lab, runner):
    worker = Agent(lab, "worker")
    worker.assert_only_sandbox_refuses("true <>/dev/nvidia0")
    assert worker.run("ls", "-d", *SHOWN, "/opt/rocm").stdout == ""
    with host_wide_drop_in(lab, "BindPaths=/dev/nvidia0"):
        assert "find the GPU /dev/nvidia0, which must be refused" in worker.broken()["process.devices"]


def test_a_device_that_the_kernel_refuses_goes_red(lab, runner):
    with host_wide_drop_in(lab, "DeviceAllow="):
        assert "open /dev/kfd, which must work" in runner.broken()["gpu.devices"]


def test_a_gpu_that_has_gone_is_named(lab, runner):
    with temporarily(lab, "mv /dev/kfd /dev/gone", "mv /dev/gone /dev/kfd"):
        refused = runner.run("true")
    assert (refused.returncode, "/dev/kfd cannot be used" in refused.stderr) == (125, True)
