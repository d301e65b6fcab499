"""Works out which of the host's programs each confined agent starts."""

from __future__ import annotations

import contextlib
import os

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.paths import inside_any
from ...._model.plan import Plan, linux_launch
from ...._model.tiers import tier_of
from ...._state.manifest import Manifest, agent_names
from ...._system.user_paths import UserPaths
from ...posix.privileged.person import Person
from .installed import is_program


def plans_that_use_the_host() -> list[Plan]:
    """Return the plans in force whose command comes neither from an image nor from their own install."""
    plans = []
    for name in agent_names():
        # The report names a damaged manifest elsewhere.
        with contextlib.suppress(SandboxError):
            plan = Manifest(name).current
            if plan and plan["launch"]["command"] and not (tier_of(plan["launch"]).image_format or _installs(plan)):
                plans.append(plan)
    return plans


def _installs(plan: Plan) -> bool:
    launch = linux_launch(plan)
    sources = [str(mount["source"]) for mount in launch["view"] if mount["path"] == layout.INSIDE_INSTALL]
    folders = [f"{os.path.realpath(source)}/{folder}" for source in sources for folder in ("bin", "node_modules/.bin")]
    command = launch["command"][0]
    return any(_has_entry(folder, command) for folder in folders)


def _has_entry(folder: str, name: str) -> bool:
    """An install made this folder, so root does not follow it if it is a link."""
    return os.path.isdir(folder) and os.path.realpath(folder) == folder and name in os.listdir(folder)


def program_of(plan: Plan, person: Person | None) -> str | None:
    """Return the program that a person's run starts, or with None, the service. Call it with that person's rights."""
    launch, people = linux_launch(plan), plan.get("people")
    visible = [*layout.SYSTEM_FOLDERS, *plan["files"]["read"], *plan["files"]["write"]]
    if not person:
        folders = launch["environment"]["PATH"].split(":")
    elif people and person.is_listed(people["users"]):
        paths = UserPaths(plan["name"], people, person.home)
        folders = paths.search_path("")
        visible += [path for name, source in paths.personal([]) for path in (f"{paths.home}/{name}", source)]
    else:
        return None
    for path in (os.path.join(folder, launch["command"][0]) for folder in folders):
        if inside_any(path, visible) and is_program(path) and inside_any(os.path.realpath(path), visible):
            return path
    return None
