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
# Each instance has two blocks of loopback ports. Its number is never used again, but its ports are.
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

    def command_file(self, agent: str = "") -> str:
        """In a folder that is on every PATH, as Python's own launcher is."""
        return f"{self.system}\\agent-sandbox{'-' * bool(agent)}{agent}.cmd"

    def agent(self, name: str) -> str:
        return f"{self.state}\\agents\\{name}"

    def data(self, name: str) -> str:
        return f"{self.state}\\data\\{name}"


def account(agent: str) -> str:
    name = f"agent-{agent}"
    # No agent's name holds a dot, so a shortened name is never another agent's whole one.
    return name if len(name) <= LONGEST_ACCOUNT else f"{name[:13]}.{hashlib.sha256(agent.encode()).hexdigest()[:6]}"


def group(agent: str) -> str:
    """Holds the agent's accounts, so that a grant is one entry however many people run it."""
    return f"agent-sandbox.accounts.{agent}"


def service_task(agent: str) -> str:
    return f"agent-sandbox-{agent}"


def container(account_name: str) -> str:
    return f"aiagent.sandbox.{account_name}"


def _hashed(text: str, count: int) -> str:
    return "-".join(map(str, struct.unpack("<8I", hashlib.sha256(text.encode("utf-16-le")).digest())[:count]))


def package_sid(container_name: str) -> str:
    """As DeriveAppContainerSidFromAppContainerName gives it."""
    return f"S-1-15-2-{_hashed(container_name.lower(), 7)}"


def capability_sid(agent: str) -> str:
    """What the agent's group is to its accounts, this is to their AppContainers."""
    return f"S-1-15-3-1024-{_hashed(group(agent).upper(), 8)}"


def agent_trustees(agent: str) -> list[str]:
    """A process in an AppContainer needs a grant to each."""
    return [group(agent), capability_sid(agent)]


def account_trustees(account_name: str) -> list[str]:
    return [account_name, package_sid(container(account_name))]


def gateway_ports(number: int) -> PortBlock:
    return PortBlock(number % SLOTS * 2)


def own_ports(number: int) -> range:
    """The only ones on which an instance can both listen and reach itself."""
    return PortBlock(number % SLOTS * 2 + 1).ports
