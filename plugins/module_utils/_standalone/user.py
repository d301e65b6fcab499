"""The module agent_user: manages a locked account that does not belong to a deployed agent."""

from __future__ import annotations

from typing import Any, TypedDict

from .._engine.host_files import Directory
from .._engine.reconcile import Reconciler
from .._model import layout
from .._model.paths import clean_path
from .._platform.linux.privileged import accounts
from .._platform.linux.resources.packages import Package
from .._platform.posix.privileged.accounts import find_user, is_id_taken
from .._state.instances import reserved_ids
from .._state.manifest import HostManifest, Manifest, agent_names, host_lock
from .arguments import Notices, argument_error, matching, parsed

LARGEST_ID = 2**31 - 1
# nobody, and -1 in 16 bits.
SPECIAL_IDS = (65534, 65535)


class Options(TypedDict):
    name: str
    uid: int | None
    home: str
    state: str


def account_name(key: str, value: str) -> str:
    problem = "is not a valid name. Use up to 31 of a-z, 0-9, _ and -, and start with a letter"
    return matching(key, value, r"[a-z_][a-z0-9_-]{0,30}", problem)


def next_free_id() -> int:
    return next(accounts.free_ids(reserved_ids([Manifest(name) for name in agent_names()])))


def manage_user(params: Options, reconciler: Reconciler) -> dict[str, Any]:
    name, home = account_name("name", params["name"]), parsed("home", params["home"], _home)
    notices = Notices(reconciler.check_mode)
    # Deploy picks its ids under the same lock.
    with host_lock(needed=not reconciler.check_mode):
        current = _our_id(name, params["state"])
        if params["uid"] is not None and current not in (None, params["uid"]):
            problem = f"is not the id of {name}, whose files would be left behind. Give {current}, or no uid"
            raise argument_error("uid", params["uid"], problem)
        if params["state"] == "absent":
            if current and reconciler.discard(accounts.Account(name, current, home)) and not reconciler.check_mode:
                _retire(current)
            return {}
        uid = current or _new_id(params["uid"], notices)
        reconciler.ensure(Package("useradd"))
        reconciler.ensure(accounts.Account(name, uid, home))
    return {"uid": uid, "gid": uid, "notices": notices.lines}


def _home(text: str) -> str:
    if ":" in text:
        raise ValueError("holds a colon, which /etc/passwd cannot store. Choose another folder")
    return clean_path(text)


def _our_id(name: str, state: str) -> int | None:
    """Return the account's id, or None if it does not exist. Raise if this module did not create it."""
    for agent in agent_names():
        if layout.account_name(agent) == name:
            remedy = "Change it with the deploy or remove playbook"
            raise argument_error("name", name, f"belongs to the deployed agent {agent}. {remedy}")
    user = find_user(name)
    uid = user.pw_uid if user and user.pw_uid else None
    if (user or state == "present") and accounts.collision(name, uid):
        problem = "is an account or a group that this collection did not make, and so will not change or delete"
        raise argument_error("name", name, f"{problem}. Choose another name")
    return uid


def _new_id(wanted: int | None, notices: Notices) -> int:
    if wanted is None:
        return next_free_id()
    if not 0 < wanted <= LARGEST_ID or wanted in SPECIAL_IDS:
        remedy = f"Give one from 1 to {LARGEST_ID}, other than 65534 and 65535"
        raise argument_error("uid", wanted, f"is not an ordinary id. {remedy}")
    if is_id_taken(wanted) or any(Manifest(agent).account_id == wanted for agent in agent_names()):
        raise argument_error("uid", wanted, "is taken by another account or group. Give a free id, or none")
    if wanted in HostManifest().retired_ids:
        notices.add("uid", wanted, "was a removed account's. Files that it left behind now belong to the new one")
    return wanted


def _retire(uid: int) -> None:
    """Record the id as used, so that a later account does not inherit the files that this one left behind."""
    Reconciler(check_mode=False).ensure(Directory(layout.STATE, "0700"))
    HostManifest().retire([uid])
