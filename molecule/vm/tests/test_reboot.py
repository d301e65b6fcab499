"""After a real reboot a service comes back confined, a stopped one does not, and the host proves itself.

A removal then leaves no profile.
"""

from __future__ import annotations

import pytest

from tests.lab.agents import Agent, boot_id, eventually
from tests.lab.playbooks import remove

PROVER = "agent-sandbox.verify.service"


@pytest.mark.thorough
def test_reboot_then_remove(lab):
    worker, halted = Agent(lab, "worker"), Agent(lab, "limited-not")
    lab.run(f"agent-sandbox stop {halted.name}")
    first_boot = boot_id(lab)
    lab.run("systemctl reboot", check=False)
    eventually(lambda: boot_id(lab) not in (None, first_boot), 400)
    lab.wait()
    eventually(lambda: "serving as" in lab.run(f"journalctl -b -u {worker.unit}").stdout)
    assert lab.run(f"cat /proc/{worker.service_pid()}/attr/current").stdout.endswith("(enforce)\n")
    assert worker.status()["gateway"] == "idle"
    assert (halted.service_pid(), halted.status()["restarts"], halted.run("true").returncode) == (0, 0, 125)
    read = "import socket, sys; print(socket.create_connection(('localhost', int(sys.argv[1]))).recv(4).decode())"
    assert worker.run("python3", "-c", read, "22").stdout == "SSH-\n"
    assert lab.run(f'python3 -c "{read}" 8000').stdout == "enon\n"
    eventually(
        lambda: lab.run(f"systemctl show --value -p ExecMainExitTimestampMonotonic {PROVER}").stdout != "0\n", 400
    )
    lab.run(f"! systemctl is-failed {PROVER} || ! journalctl -b -u {PROVER}")

    remove(lab.name, "all", sandbox_purge=True)
    assert lab.run("find /etc/apparmor.d /var/cache/apparmor -name 'agent-sandbox*'").stdout == ""
    assert "agent-sandbox" not in lab.run("cat /sys/kernel/security/apparmor/profiles").stdout
