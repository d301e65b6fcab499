"""The service comes back confined after a real reboot, and removal then leaves no profile."""

from __future__ import annotations

import subprocess

from tests.lab.agents import Agent, eventually
from tests.lab.playbooks import remove

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def test_reboot_then_remove(lab):
    worker = Agent(lab, "worker")
    first_boot = lab.run(BOOT_ID).stdout
    lab.run("systemctl reboot", check=False)

    def has_rebooted():
        try:
            return lab.run(BOOT_ID, check=False, timeout=20).stdout not in ("", first_boot)
        except subprocess.TimeoutExpired:
            return False

    eventually(has_rebooted, 400)
    lab.wait()
    eventually(lambda: "serving as" in lab.run(f"journalctl -b -u {worker.unit}").stdout)
    assert lab.run(f"cat /proc/{worker.service_pid()}/attr/current").stdout.endswith("(enforce)\n")
    assert worker.status()["gateway"] == "idle"
    read = "import socket, sys; print(socket.create_connection(('localhost', int(sys.argv[1]))).recv(4).decode())"
    assert worker.run("python3", "-c", read, "22").stdout == "SSH-\n"
    assert lab.run(f'python3 -c "{read}" 8000').stdout == "enon\n"
    lab.run("agent-sandbox verify")

    remove(lab.name, "all", sandbox_purge=True)
    assert lab.run("find /etc/apparmor.d /var/cache/apparmor -name 'agent-sandbox*'").stdout == ""
    assert "agent-sandbox" not in lab.run("cat /sys/kernel/security/apparmor/profiles").stdout
