"""`isolation: vm` on a host with AppArmor, limits and KVM. Its emulated processor gives no entropy."""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent
from tests.lab.playbooks import deploy
from tests.lab.tiers import image_file

SLICE = "/sys/fs/cgroup/agentsandbox.slice/agentsandbox-boxed.slice"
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
def boxed(lab):
    policy = {
        "isolation": "vm",
        "image": image_file(lab, "/opt/guest.raw"),
        "files": {"write": ["/srv/work"], "hide": ["/srv/work/.env"]},
        "network": {"allow": ["listed.example:80"]},
        "limits": {"memory": "640M", "cpu": "100%", "tasks": 128, "disk": "64M"},
        # It counts only where the lab's own VM is not emulated, and then offers no virtualisation.
        "waive": ["vm.kvm"],
    }
    deploy(lab.name, {"boxed": policy})
    return Agent(lab, "boxed")


def test_every_control_holds(lab, boxed):
    results = {control["id"]: control["result"] for control in boxed.status()["proof"]["controls"]}
    has_kvm = lab.run("grep -qE 'vmx|svm' /proc/cpuinfo", check=False).returncode == 0
    assert results.pop("vm.kvm") == ("held" if has_kvm else "waived")
    assert set(results.values()) == {"held"}
    assert {"vm.kernel", "apparmor.profile", "limits.memory", "limits.cpu", "limits.tasks", "limits.disk"} <= set(
        results
    )


def test_it_works_within_its_limits_and_qemu_is_under_the_profile(lab, boxed):
    with boxed.in_background(WORK):
        label = lab.run("cat /proc/$(pgrep -x qemu-system-x86)/attr/current").stdout
    assert label.startswith("agent-sandbox.boxed.") and label.endswith("(enforce)\n")
    results = lab.run("cat /srv/work/results").stdout.splitlines()
    assert results == ["hello from listed.example", "refused", "hidden", "limited", "full"]
    assert lab.run("stat -c %U /srv/work/file").stdout == "alice\n"
    assert "oom_kill 0" in lab.run(f"cat {SLICE}/memory.events").stdout, "the guest's kernel ends a hog, and QEMU lives"
