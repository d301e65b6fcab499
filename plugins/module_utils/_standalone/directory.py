"""The module agent_directory: manages an agent's folder at a path of the administrator's choice."""

from __future__ import annotations

import os
from typing import Any, TypedDict

from .._engine.agent_folders import AgentDirectory
from .._engine.files import attributes
from .._engine.reconcile import Reconciler
from .._model.errors import SandboxError
from .._model.forbidden import danger
from .._model.paths import clean_path, is_within
from .._platform.posix.privileged import accounts
from .._state.manifest import HostManifest
from .._system.linux.mount_table import mounts_of
from .._system.trusted_paths import open_trusted
from .arguments import Notices, argument_error, matching, parsed
from .user import account_name, next_free_id


class Options(TypedDict):
    path: str
    owner: str
    mode: object
    state: str
    purge: bool
    adopt: bool


def manage_directory(params: Options, reconciler: Reconciler) -> dict[str, Any]:
    # YAML reads an unquoted 0770 as 504, which looks like a mode too.
    problem = "is not an octal mode in quotes. Write it like '0750'"
    mode = matching("mode", params["mode"], r"[0-7]{3,4}", problem).zfill(4)
    path = parsed("path", params["path"], _real_path)
    notices = Notices(reconciler.check_mode)
    uid = _owner_id(params["owner"])
    if params["state"] == "absent":
        # Without a mode, a folder that is root's already is left as it is.
        folder = AgentDirectory(path, 0, 0, purge=params["purge"])
        if folder.observe() not in (None, folder.removed()):
            _require_ours(path, uid, params)
            reconciler.discard(folder)
        return {"path": path}
    if uid is None:
        notices.missing("owner", params["owner"], "is not an account on this host. Make it with agent_user")
        uid = next_free_id()
    if os.path.lexists(path):
        _require_ours(path, uid, params)
    reconciler.ensure(AgentDirectory(path, uid, uid, mode))
    return {"path": path, "notices": notices.lines}


def _owner_id(name: str) -> int | None:
    user = accounts.find_user(account_name("owner", name))
    if user and (user.pw_gecos != accounts.MARK or not user.pw_uid):
        raise argument_error("owner", name, "is not an agent's account. Name one that agent_user or deploy made")
    return user.pw_uid if user else None


def _real_path(text: str) -> str:
    typed = clean_path(text)
    _refuse_system_folder(typed)
    real = os.path.join(_real_parent(os.path.dirname(typed)), os.path.basename(typed))
    _refuse_system_folder(real)
    return real


def _refuse_system_folder(path: str) -> None:
    if os.path.dirname(path) in ("/", "/var") or is_within(path, "/root") or danger(path, "write"):
        raise ValueError("is a system folder, or lies in one. Choose a folder beneath /srv, /opt or /var/lib")


def _real_parent(path: str) -> str:
    """Resolve a folder that only root can change or replace, so that it is safe to use by its path."""
    try:
        opened = open_trusted(path)
    except FileNotFoundError:
        if os.path.islink(path):
            raise ValueError(f"lies behind {path}, a link to nothing. Name the real path") from None
        return os.path.join(_real_parent(os.path.dirname(path)), os.path.basename(path))
    except (SandboxError, OSError) as error:
        raise ValueError(f"cannot be reached: {str(error).rstrip('.')}") from None
    found = os.fstat(opened.fd)
    os.close(opened.fd)
    if not os.path.isdir(opened.path):
        raise ValueError(f"lies beneath {opened.path}, which is not a folder. Choose another path")
    if not opened.is_root_only or found.st_uid != 0 or found.st_mode & 0o022:
        raise ValueError(
            f"lies in {opened.path}, where someone other than root could swap it for a link. "
            "Choose a parent that root alone can write"
        )
    return opened.path


def _require_ours(path: str, uid: int | None, params: Options) -> None:
    found = attributes(path) or {}
    if found.get("type") != "folder":
        raise argument_error("path", path, "is a link or a file, not a folder. Move it away, or name the real folder")
    current_owner = found["owner"]
    # The account may have been removed before its folder.
    is_orphan = uid is None and current_owner in HostManifest().retired_ids and not accounts.is_id_taken(current_owner)
    if current_owner not in (0, uid) and not is_orphan:
        problem = f"belongs to uid {current_owner}, not to {params['owner']}, and is never taken over or deleted"
        raise argument_error("path", path, f"{problem}. Choose another path")
    if current_owner == 0 and not params["adopt"] and os.listdir(path):
        remedy = "If all of it is this agent's data, set adopt: true"
        raise argument_error("path", path, f"belongs to root and is not empty. {remedy}")
    if current_owner != uid or params["state"] == "absent":
        _refuse_mounts(path, itself=params["state"] == "absent" and params["purge"])


def _refuse_mounts(path: str, itself: bool) -> None:
    """Refuse mounts in the folder: chown and rm would both descend into a bind mount of somebody else's files."""
    for mount in mounts_of():
        if is_within(mount.path, path) and (itself or mount.path != path):
            raise argument_error("path", path, f"holds the mount {mount.path}. Unmount it first")
