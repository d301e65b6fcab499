"""Resource limits: how people write them, and which of them this kernel can enforce."""

from __future__ import annotations

import os
import re

from .._system.files import read_text

CGROUP_ROOT = "/sys/fs/cgroup"
CONTROLLERS = {"memory": "memory", "cpu": "cpu", "tasks": "pids"}
# Below these, the small parent process inside the sandbox leaves no room for the agent.
LEAST_MEMORY = 32 << 20
LEAST_TASKS = 4
MOST_TASKS = 4194304
NUMBER = r"([0-9]{1,20}(?:\.[0-9]{1,6})?)"


def parse_memory(value: object) -> int:
    match = re.fullmatch(NUMBER + r" *(?:([KMGT])I?B?|B)?", str(value).strip().upper())
    if not match:
        raise ValueError("is not a size. Write it like 512M or 2G")
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))
    if not LEAST_MEMORY <= size < 1 << 60:
        raise ValueError("is out of range. Give at least 32M, with its unit")
    return size


def parse_disk(value: object) -> int:
    """In whole mebibytes, since it becomes the size of a file system."""
    return parse_memory(value) >> 20 << 20


def parse_cpu(value: object) -> int:
    match = re.fullmatch(r"([0-9]{1,6}) *%", str(value).strip())
    if not match or not int(match[1]):
        raise ValueError("is not a whole percentage above 0. Write 100% for one core, or 200% for two")
    return int(match[1])


def parse_tasks(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,7}", str(value).strip()) or not LEAST_TASKS <= int(str(value)) <= MOST_TASKS:
        raise ValueError(
            f"is not a whole number from {LEAST_TASKS} to {MOST_TASKS}. Count processes and threads, like 512"
        )
    return int(str(value))


PARSERS = {"memory": parse_memory, "cpu": parse_cpu, "tasks": parse_tasks}


def unenforceable() -> dict[str, str]:
    """The limits that systemd would accept here and then ignore, each with the cause."""
    try:
        available = read_text(f"{CGROUP_ROOT}/cgroup.controllers").split()
    except FileNotFoundError:
        available = []
    causes = {
        limit: f"the host has no cgroup v2 {name} controller"
        for limit, name in CONTROLLERS.items()
        if name not in available
    }
    return causes if os.path.exists("/dev/loop-control") else {**causes, "disk": "the host has no loop devices"}
