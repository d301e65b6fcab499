"""What an agent's accounts, tasks, ports and folders are called on Windows. The controller uses this too."""

from __future__ import annotations

import hashlib
import struct
from typing import NamedTuple

from ..network.port_block import BLOCKS, PortBlock

LONGEST_ACCOUNT = 20
GATEWAY_ACCOUNT = "agent_gateway"
HELPER_TASK, PROOF_TASK = "agent-sandbox.helper", "agent-sandbox.verify"
PYTHON_OPTIONS = ["-I", "-S", "-B", "-X", "utf8"]
# The longest pause, in seconds, before a failed service is restarted.
MAX_PAUSE = 60
# Each instance has two blocks of loopback ports. Its number is never reused, but its ports are.
SLOTS = BLOCKS // 2


class Folders(NamedTuple):
    system: str
    programs: str
    state: str

    @property
    def program(self) -> str:
        return f"{self.programs}\\agent-sandbox.pyz"

    @property
    def own_python(self) -> str:
        return f"{self.programs}\\python\\python.exe"

    @property
    def python_site(self) -> str:
        return f"{self.programs}\\site"

    @property
    def git_wrapper(self) -> str:
        return f"{self.programs}\\git\\git.exe"

    @property
    def gateway_temp(self) -> str:
        return f"{self.state}\\gateway"

    def command_file(self, agent: str = "") -> str:
        """Return the launcher, or an agent's shortcut. They lie in the Windows folder, which is on every PATH."""
        return f"{self.system}\\agent-sandbox-{agent}.cmd" if agent else f"{self.system}\\agent-sandbox.cmd"

    def agent(self, name: str) -> str:
        return f"{self.state}\\agents\\{name}"

    def data(self, name: str) -> str:
        return f"{self.state}\\data\\{name}"


def account_name(agent: str) -> str:
    name = f"agent-{agent}"
    # No agent's name holds a dot, so a shortened name is never another agent's full name.
    return name if len(name) <= LONGEST_ACCOUNT else f"{name[:13]}.{hashlib.sha256(agent.encode()).hexdigest()[:6]}"


def group(agent: str) -> str:
    """Return the group of the agent's accounts. A grant to it is one entry, however many people run the agent."""
    return f"agent-sandbox.accounts.{agent}"


def service_task(agent: str) -> str:
    return f"agent-sandbox-{agent}"


def container(account: str) -> str:
    return f"aiagent.sandbox.{account}"


def _hashed(text: str, count: int) -> str:
    return "-".join(map(str, struct.unpack("<8I", hashlib.sha256(text.encode("utf-16-le")).digest())[:count]))


def package_sid(container_name: str) -> str:
    """Compute the SID as DeriveAppContainerSidFromAppContainerName does."""
    return f"S-1-15-2-{_hashed(container_name.lower(), 7)}"


def capability_sid(agent: str) -> str:
    """Return the capability that all AppContainers of the agent have, so that one entry grants to all of them."""
    return f"S-1-15-3-1024-{_hashed(group(agent).upper(), 8)}"


def agent_trustees(agent: str) -> list[str]:
    """Return whom a grant to the agent must name. A process in an AppContainer needs both."""
    return [group(agent), capability_sid(agent)]


def account_trustees(account: str) -> list[str]:
    return [account, package_sid(container(account))]


def gateway_ports(number: int) -> PortBlock:
    return PortBlock(number % SLOTS * 2)


def own_ports(number: int) -> range:
    """Return the only ports on which an instance can both listen and reach itself."""
    return PortBlock(number % SLOTS * 2 + 1).ports
