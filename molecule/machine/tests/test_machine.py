"""What only `isolation: vm` has. QEMU is emulated, and a boot takes seconds, so each test asks much of one."""

from __future__ import annotations

import json
import termios
from pathlib import Path

import pytest

from tests.lab.agents import STATE, Agent, eventually, program_edit, temporarily
from tests.lab.playbooks import deploy
from tests.lab.shell import Shell

SECONDS = 300
DISKS = Path(__file__).parents[1] / "disks.sh"
LIST_IMAGE_FILES = f"stat -c '%n %Y %s' {STATE}/images/*/*"


@pytest.fixture(scope="module")
def vm(lab):
    """With its service stopped, so that there is one machine at a time."""
    agent = Agent(lab, "vm")
    with temporarily(lab, f"systemctl stop {agent.unit}", f"systemctl start {agent.unit}"):
        yield agent


def test_a_published_port_leads_to_the_service(lab):
    lab.run(f"echo served >{Agent(lab, 'vm').data}/page")
    assert (
        eventually(lambda: lab.run("curl -s -m 9 http://127.0.0.1:8000/page", check=False).stdout, SECONDS)
        == "served\n"
    )


def test_it_has_its_own_kernel_limits_and_a_fresh_disk_and_qemu_is_confined(lab, vm):
    image_files = lab.run(LIST_IMAGE_FILES).stdout
    with vm.in_background("head -c 40M /dev/urandom >/tmp/big; sync; rm /tmp/big; echo left >/var/tmp/note; sync"):
        qemu = f"/proc/{lab.run('pgrep -x qemu-system-x86').stdout.strip()}"
        owner, *shown = lab.run(f"stat -c %U {qemu}/task; ls {qemu}/root/srv").stdout.split()
        assert (owner, shown) == (vm.account, ["private", "public", "work"])
        assert "agentsandbox-vm.slice" in lab.run(f"cat {qemu}/cgroup").stdout
        written = lab.run(f"stat -Lc '%b' $(find {qemu}/fd -lname '*/var/tmp/*') | sort -u").stdout
        assert 0 < int(written) * 512 < 20 << 20, "what is deleted is given back to the host"
        assert "s3cret" not in lab.run(f"cat {qemu}/cmdline {qemu}/environ").stdout
    assert lab.run("pgrep -x qemu-system-x86", check=False).returncode == 1
    serve = "systemd-run -q --unit pages busybox httpd -f -p 127.0.0.1:8011 -h /srv/open"
    ask = "ls -A /var/tmp; cat /proc/version; ulimit -p; awk '/MemTotal/ {print $2}' /proc/meminfo"
    ask += "; busybox wget -qO- http://localhost:8011/file"
    with temporarily(lab, serve, "systemctl stop pages"):
        kernel, tasks, memory, page = vm.sh(ask, check=True).stdout.splitlines()
    assert kernel.startswith("Linux") and kernel != lab.run("cat /proc/version").stdout.strip()
    assert (tasks, page) == ("128", "content")
    assert 200 < int(memory) >> 10 <= 320
    assert lab.run(LIST_IMAGE_FILES).stdout == image_files


def test_bytes_a_closed_pipe_and_death_by_a_signal_pass_through(lab, vm):
    run = vm.command("sh", "-c", "cat; exec yes")
    script = f"cd /tmp; head -c 5M /dev/urandom >in; {run} <in | head -c 5M >out; echo ${{PIPESTATUS[0]}}; cmp in out"
    assert lab.run(script).stdout == "141\n"


def test_a_terminal_is_resized_suspended_and_interrupted(lab, vm):
    script = "trap 'stty size' WINCH; stty size; while :; do sleep 1 & wait; done"
    with Shell(lab, seconds=SECONDS) as shell:
        shell.type(vm.command("sh", "-c", script) + "\n", "30 100\r\n")
        termios.tcsetwinsize(shell.master, (40, 120))
        shell.type("", "40 120\r\n")
        shell.type("\x1a", "Stopped")
        shell.type("fg\n", "done'\r\n")
        termios.tcsetwinsize(shell.master, (50, 130))
        shell.type("", "50 130\r\n")
        shell.type("\x03", "outer> ")
        shell.type("echo status $?\n", "status 130")


def test_a_machine_that_does_not_boot_runs_nothing_and_says_why(lab, vm):
    kernel = lab.run(f"echo {STATE}/images/*/unpacked-kernel").stdout.strip()
    with temporarily(lab, f"mv {kernel} /srv/kernel", f"mv /srv/kernel {kernel}"):
        refused = vm.run("echo", "ran")
        assert "the virtual machine did not start" in vm.broken()["process.launch"]
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "unpacked-kernel" in refused.stderr


def test_the_proof_goes_red_when_commands_run_outside_the_machine(lab, vm):
    with temporarily(lab, *program_edit("_inside/linux/stub.py", 'request.get("machine"):', "None:")):
        assert "find a kernel that was booted for it, which must work" in vm.broken()["vm.kernel"]


def test_emulation_is_refused_unless_asked_for(lab):
    if lab.run("grep -qE 'vmx|svm' /proc/cpuinfo && test -e /dev/kvm", check=False).returncode == 0:
        pytest.skip("this host has KVM")
    assert (
        "waive: [vm.kvm]"
        in deploy(lab.name, {"slow": {"isolation": "vm", "image": {"suite": "bookworm"}}}, succeeds=False).text
    )


@pytest.fixture(scope="module")
def from_file(lab):
    lab.run("sh", input=DISKS.read_text())

    def policy(name):
        path = f"/srv/images/{name}"
        return {
            "isolation": "vm",
            "waive": ["vm.kvm"],
            "image": {"file": path, "sha256": lab.run(f"sha256sum {path}").stdout[:64]},
        }

    return policy


def test_a_file_that_cannot_be_booted_is_refused_with_the_cause(lab, from_file):
    causes = {
        "no-kernel.raw": "has no kernel in /boot",
        "backed.qcow2": "refers to another file",
        "noise": "nor a raw or qcow2 disk",
    }
    agents = {name.partition(".")[0]: from_file(name) for name in causes}
    text = deploy(lab.name, agents, succeeds=False).text
    assert [cause for cause in causes.values() if cause not in text] == []


def test_a_partitioned_disk_without_python_boots_and_goes_with_its_agent(lab, vm, from_file):
    deploy(lab.name, {"disk": from_file("whole.qcow2")})
    mark, free = Agent(lab, "disk").sh("cat /app/mark; df -m /tmp | awk 'END {print $4}'", check=True).stdout.split()
    assert mark == "image" and int(free) > 10000
    deploy(lab.name, {name: {"state": "absent"} for name in ("disk", "no-kernel", "backed", "noise")})
    (left,) = lab.run(f"cat {STATE}/images/*/image.json | tr -d '\\n'").stdout.splitlines()
    assert "suite" in json.loads(left)["source"]
