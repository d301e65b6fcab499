"""The reasons why a path cannot be granted or hidden that Linux and macOS have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ...module_utils._model.facts import Facts, PathFacts
from ...module_utils._model.forbidden import runs_as_owner
from ...module_utils._model.paths import inside_any, is_in_home
from ...module_utils._model.tiers import TIERS
from .._policy.load import Policy
from .._policy.path_values import wildcard_error

SKIPPED = "is missing or has become a link. It lies in a write grant, and is skipped"
OVERRIDDEN = "has no effect, because files.hide covers it"
HOME_PARENTS = ("/home", "/var/home", "/Users")

Danger = Callable[[str, str, Iterable[str]], "str | None"]


def location_error(written: str, found: PathFacts, mode: str, facts: Facts, danger: Danger) -> str | None:
    """Check the path as the policy writes it, and the real path behind it."""
    controller_paths = facts["controller_paths"].get(mode, ())
    if error := danger(written, mode, controller_paths):
        return error
    if found["type"] == "refused":
        return f"cannot be used: {found['cause']}"
    error = danger(found["path"], mode, controller_paths)
    return f"leads to {found['path']}, which {error}" if error else None


def content_error(found: PathFacts, mode: str, fold: Callable[[str], str] = str) -> str | None:
    """Check what lies at the path. `fold` maps the spellings that the file system takes for the same to one."""
    if found["type"] == "missing":
        return "does not exist on this host. Create it first, or remove it from the policy"
    if found["type"] == "special":
        return "is a socket, a device or a pipe. Only files and folders can be granted"
    owner = found["owner"]
    if mode == "write" and owner["home"] and runs_as_owner(fold(found["path"]), fold(owner["home"])):
        return f"would let the agent log in or run commands as {owner['name']}. Grant a project's folder instead"
    return None


def hides_nothing(written: str, policy: Policy, facts: Facts, system_paths: Iterable[str]) -> str | None:
    """Say why a path in files.hide can never match. It is most likely misspelt, which leaves the real one open."""
    described, files = facts["agents"][policy.name]["paths"], policy.settings["files"]
    if described[written]["type"] != "missing":
        return None
    if error := wildcard_error(written):
        return error
    granted = [described[path]["path"] for path in files["read"] + files["write"]]
    visible = [*system_paths, *files["workspaces"], *granted]
    if any(map(is_in_home, files["workspaces"] + files["personal"])):
        visible += HOME_PARENTS
    # The host cannot say what an image holds.
    may_be_in_image = TIERS[policy.settings["isolation"]].image_format and written.count("/") > 1
    if may_be_in_image or inside_any(written, visible) or inside_any(described[written]["path"], visible):
        return None
    fix = "Write the whole path on the host, or remove it"
    if files["workspaces"]:
        fix = f"For the top of a checkout write .{written}, and for any depth **{written}. Else correct it or remove it"
    return f"does not exist on this host and lies outside every grant, so it hides nothing. {fix}"
