"""Why a path cannot be granted, where the platforms agree."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...module_utils._host.forbidden import runs_as_owner
from .backend import Facts

PASSED_OVER = "is missing or has become a link. It lies in a write grant, and is passed over"


def place_fault(typed: str, found: Facts, mode: str, facts: Facts, danger: Callable[[str, str, Iterable[str]], str | None]) -> str | None:
    """On Linux and macOS: of the path as typed, and of where it leads."""
    controller_paths = facts["controller_paths"].get(mode, ())
    if fault := danger(typed, mode, controller_paths):
        return fault
    if found["type"] == "refused":
        return f"cannot be used: {found['cause']}"
    fault = danger(found["path"], mode, controller_paths)
    return fault and f"leads to {found['path']}, which {fault}"


def content_fault(found: Facts, mode: str, fold: Callable[[str], str] = str) -> str | None:
    """On Linux and macOS: of what lies there. `fold` makes one of the spellings that the file system takes for the same."""
    if found["type"] == "missing":
        return "does not exist on this host. Create it first, or remove it from the policy"
    if found["type"] == "special":
        return "is a socket, a device or a pipe. Only files and folders can be granted"
    owner = found["owner"]
    if mode == "write" and owner["home"] and runs_as_owner(fold(found["path"]), fold(owner["home"])):
        return f"would let the agent log in or run commands as {owner['name']}. Grant a project's folder instead"
    return None
