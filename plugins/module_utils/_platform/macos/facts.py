"""What the compiler needs to know about a Mac. Gathering it changes nothing."""

from __future__ import annotations

import os
import pwd
import re
import stat
import unicodedata
from collections.abc import Iterator

from ..._engine.program import installed_digest
from ..._model import layout
from ..._model.errors import SandboxError
from ..._model.facts import AccountFacts, AgentFacts, ClosedFolder, DeveloperTools, MacFacts, PathFacts, PathOwner
from ..._state.instances import reserved_ids
from ..._state.manifest import HostManifest, Manifest, agent_names, stored_trees
from ..._system.commands import output, run
from ..._system.macos.libsystem import spelled_as_stored
from ..._system.trusted_paths import MAX_LINKS, only_root_replaces
from ..posix.privileged.accounts import MARK
from .privileged import accounts, acl, pf

# wheel and admin
ADMINISTRATORS = (0, 80)


def gather(paths_by_agent: dict[str, list[str]]) -> MacFacts:
    manifests = {name: Manifest(name) for name in agent_names()}
    free_ids, recorded_gateway = accounts.free_ids(reserved_ids(list(manifests.values()))), HostManifest().gateway_id
    gateway: AccountFacts = {
        "id": recorded_gateway or next(free_ids),
        "collision": accounts.collision(layout.GATEWAY_ACCOUNT, recorded_gateway),
    }
    agents: dict[str, AgentFacts] = {}
    for name, paths in paths_by_agent.items():
        recorded = manifests[name].account_id if name in manifests else None
        number = recorded or next(free_ids)
        collision = accounts.collision(layout.account_name(name), recorded)
        agents[name] = {
            "id": number,
            "collision": collision,
            "paths": {path: _describe(path, number) for path in paths},
        }
    return {
        "macos": [int(number) for number in re.findall(r"[0-9]+", output("sw_vers", "-productVersion"))[:2]],
        "tools": developer_tools(),
        "unfiltered": pf.unavailable(),
        "foreign_program": os.path.lexists(layout.PROGRAM) and not HostManifest().resources,
        "stored": [installed_digest(), *stored_trees(manifests.values())],
        "deployed": list(manifests),
        "gateway": gateway,
        "agents": agents,
    }


def developer_tools() -> DeveloperTools | None:
    """Return None if they are missing. /usr/bin/python3 is then a stub, which would open a window that offers them."""
    folder = output("xcode-select", "-p", check=False).strip()
    if not os.path.exists(f"{folder}/usr/bin/python3") or not folder:
        return None
    done = run(layout.PYTHON, "-ISc", "import sys; sys.version_info >= (3, 9) and print(sys.executable)", check=False)
    if done.returncode or not done.stdout:
        return None
    folder, python = spelled_as_stored(folder), done.stdout.decode().strip()
    return {
        "folder": folder,
        # Xcode's tools also load what lies around that folder.
        "bundle": re.sub(r"(?<=\.app)/.*", "", folder),
        "not_roots": next(
            (place for path in (folder, python) for place in _replaceable(spelled_as_stored(path))), None
        ),
        "python": python,
        "sdk": output("xcrun", "--show-sdk-path", check=False).strip(),
    }


def _replaceable(path: str) -> Iterator[str]:
    """Yield the path, and each folder above it, if somebody who is no administrator owns it or may change it."""
    while path != "/":
        found = os.lstat(path)
        open_to_others = stat.S_IWOTH if found.st_gid in ADMINISTRATORS else stat.S_IWOTH | stat.S_IWGRP
        if found.st_uid or found.st_mode & open_to_others:
            yield path
        path = os.path.dirname(path)


def resolve(path: str) -> tuple[str, list[str]]:
    """Return the real path, and root's links on the way. A profile holds the result, so no later link changes it."""
    here, pending, is_roots = "/", path.split("/")[::-1], True
    links: list[str] = []
    while pending:
        if (name := pending.pop()) in ("", "."):
            continue
        step = os.path.normpath(os.path.join(here, name))
        found = os.lstat(step)
        is_roots = is_roots and only_root_replaces(os.lstat(here), found)
        if not stat.S_ISLNK(found.st_mode):
            here = step
            continue
        if not is_roots or len(links) >= MAX_LINKS:
            raise SandboxError(
                f"{step} is a link that someone other than root can change, or a loop. Name the real path instead."
            )
        links.append(step)
        pending += (target := os.readlink(step)).split("/")[::-1]
        here = "/" if target.startswith("/") else here
    stored = spelled_as_stored(here)
    if len({unicodedata.normalize("NFD", each).casefold() for each in (here, stored)}) > 1:
        raise SandboxError(f"it is another name for {stored}. Name that instead.")
    return stored, links


def _owner(found: os.stat_result) -> PathOwner:
    try:
        user = pwd.getpwuid(found.st_uid)
    except KeyError:
        return {"name": str(found.st_uid), "is_person": False, "home": None}
    is_person = bool(user.pw_uid) and not user.pw_gecos.startswith(MARK)
    return {
        "name": user.pw_name,
        "is_person": is_person,
        "home": None if user.pw_shell.endswith("/false") else os.path.realpath(user.pw_dir),
    }


def _describe(path: str, number: int) -> PathFacts:
    try:
        real, links = resolve(path)
    except (FileNotFoundError, NotADirectoryError):
        folder, name = os.path.split(path)
        return {"type": "missing", "path": os.path.join(_describe(folder, number)["path"], name)}
    except (SandboxError, OSError) as error:
        return {"type": "refused", "path": path, "cause": str(error)}
    found = os.lstat(real)
    closed: list[ClosedFolder] = [
        {"path": folder, "owner": _owner(os.lstat(folder))} for folder, _uid in acl.closed_above(real)
    ]
    return {
        "type": "folder" if stat.S_ISDIR(found.st_mode) else "file" if stat.S_ISREG(found.st_mode) else "special",
        "path": real,
        "links": links,
        "owner": _owner(found),
        "public": acl.is_open_to_all(found),
        "closed_above": closed,
        "read": acl.may_use(real, False, [number]),
        "write": acl.may_use(real, True, [number]),
    }
