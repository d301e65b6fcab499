"""Why a path cannot be granted, where the platforms agree."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...module_utils._model.forbidden import runs_as_owner
from ...module_utils._model.paths import inside_any, is_in_home
from ...module_utils._model.tiers import TIERS
from .._policy.load import Policy
from .._policy.path_values import wildcard_error
from .backend import Facts

PASSED_OVER = "is missing or has become a link. It lies in a write grant, and is passed over"
HOME_PARENTS = ("/home", "/var/home", "/Users")


def place_fault(
    typed: str, found: Facts, mode: str, facts: Facts, danger: Callable[[str, str, Iterable[str]], str | None]
) -> str | None:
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


def hides_nothing(typed: str, policy: Policy, facts: Facts, system_paths: Iterable[str]) -> str | None:
    """On Linux and macOS: say why a path in files.hide can never match. It is most likely misspelt, and the real one is open."""
    described, files = facts["agents"][policy.name]["paths"], policy.settings["files"]
    if described[typed]["type"] != "missing":
        return None
    if fault := wildcard_error(typed):
        return fault
    visible = [
        *system_paths,
        *files["workspaces"],
        *(described[path]["path"] for path in files["read"] + files["write"]),
    ]
    if any(map(is_in_home, files["workspaces"] + files["personal"])):
        visible += HOME_PARENTS
    # The host cannot say what an image holds.
    may_be_in_image = TIERS[policy.settings["isolation"]].image_format and typed.count("/") > 1
    if may_be_in_image or inside_any(typed, visible) or inside_any(described[typed]["path"], visible):
        return None
    fault = "does not exist on this host and lies outside every grant, so it hides nothing."
    if files["workspaces"]:
        return f"{fault} For the top of a checkout write .{typed}, and for any depth **{typed}. Else correct it or remove it"
    return f"{fault} Write the whole path on the host, or remove it"
