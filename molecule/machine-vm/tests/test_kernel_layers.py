"""`isolation: vm` on a host with AppArmor, limits and KVM. The VM host's processor is emulated, and has no source of chance."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent
from tests.lab.playbooks import deploy
from tests.lab.tiers import image_file

SLICE = "/sys/fs/cgroup/agentsandbox.slice/agentsandbox-walled.slice"
# The hog is bounded, and runs in a guest of the VM host.
WORK = """{
busybox wget -qO- http://listed.example/ || echo unreached
busybox wget -qO- http://unlisted.example/ || echo refused
grep . /srv/work/.env || echo hidden
echo made >/srv/work/file
dd if=/dev/zero of=/dev/null bs=200M count=1 && dd if=/dev/zero of=/dev/null bs=600M count=1 || echo limited
dd if=/dev/zero of=/sandbox/data/fill bs=1M count=80 || echo full; rm /sandbox/data/fill
} >/srv/work/results"""


@pytest.fixture(scope="module")
def walled(lab):
    policy = {
        "isolation": "vm",
        "image": image_file(lab, "/opt/guest.raw"),
        "files": {"write": ["/srv/work"], "hide": ["/srv/work/.env"]},
        "network": {"allow": ["listed.example:80"]},
        "limits": {"memory": "640M", "cpu": "100%", "tasks": 128, "disk": "64M"},
        # It counts only where the lab's own VM is not emulated, and then offers no virtualisation.
        "waive": ["vm.kvm"],
    }
    deploy(lab.name, {"walled": policy})
    return Agent(lab, "walled")


def test_every_control_holds(lab, walled):
    results = {control["id"]: control["result"] for control in walled.status()["proof"]["controls"]}
    has_kvm = lab.run("grep -qE 'vmx|svm' /proc/cpuinfo", check=False).returncode == 0
    assert results.pop("vm.kvm") == ("held" if has_kvm else "waived")
    assert set(results.values()) == {"held"}
    assert {"vm.kernel", "apparmor.profile", "limits.memory", "limits.cpu", "limits.tasks", "limits.disk"} <= set(
        results
    )


def test_it_works_within_its_limits_and_qemu_is_under_the_profile(lab, walled):
    with walled.in_background(WORK):
        label = lab.run("cat /proc/$(pgrep -x qemu-system-x86)/attr/current").stdout
    assert label.startswith("agent-sandbox.walled.") and label.endswith("(enforce)\n")
    assert lab.run("cat /srv/work/results").stdout.splitlines() == [
        "hello from listed.example",
        "refused",
        "hidden",
        "limited",
        "full",
    ]
    assert lab.run("stat -c %U /srv/work/file").stdout == "alice\n"
    assert "oom_kill 0" in lab.run(f"cat {SLICE}/memory.events").stdout, "the guest's kernel ends a hog, and QEMU lives"
