"""How systemd itself rates an agent's service, from 0 (confined) to 10."""

from __future__ import annotations

import re

from ..lab.playbooks import deploy
from .report import Figure
from .workload import agents, fresh_host, wait_until_working

TARGET = 1.5
SYSTEMS = {"debian12": "Debian 12", "debian13": "Debian 13"}


def measure(_rounds):
    """The rating depends on the unit alone, so one round is enough."""
    policies = agents(1)
    for image, system in SYSTEMS.items():
        with fresh_host(image, policies) as host:
            deploy(host.name, policies)
            wait_until_working(host, policies)
            rating = host.run(f"systemd-analyze security --no-pager agent-sandbox-{min(policies)}.service").stdout
            systemd = host.run("systemctl --version").stdout.split()[1]
        exposure = float(re.search(r"Overall exposure level for \S+ ([0-9.]+)", rating)[1])
        yield Figure(
            f"`systemd-analyze security`, {system} (systemd {systemd})",
            str(exposure),
            target=f"at most {TARGET}",
            met=exposure <= TARGET,
        )
