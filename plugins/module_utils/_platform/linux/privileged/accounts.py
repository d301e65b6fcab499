"""Locked system accounts, each with its own group, no other, and no sudo right."""

from __future__ import annotations

import grp
import os
from collections.abc import Iterator

from ...._engine.reconcile import Resource, State
from ...._model.errors import SandboxError
from ...._system.commands import find_program, run
from ...._system.files import read_text
from ...posix.privileged import sudoers
from ...posix.privileged.accounts import MARK, find_group, find_user, is_id_taken

# Above the people's range and below the first subordinate id, for when the system range is used up.
OVERFLOW_IDS = range(65536, 100000)


def group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)


def free_ids(reserved: set[int]) -> Iterator[int]:
    """Yield the system ids that are neither a user's nor a group's, in the order in which useradd takes them."""
    bounds = {"SYS_UID_MIN": 201, "SYS_UID_MAX": 999}
    if os.path.exists("/etc/login.defs"):
        for words in map(str.split, read_text("/etc/login.defs").splitlines()):
            if len(words) == 2 and words[0] in bounds and words[1].isdigit():
                bounds[words[0]] = int(words[1])
    for numbers in (range(bounds["SYS_UID_MAX"], bounds["SYS_UID_MIN"] - 1, -1), OVERFLOW_IDS):
        yield from (number for number in numbers if number not in reserved and not is_id_taken(number))


def collision(name: str, number: int | None) -> str | None:
    """Return why `name` cannot be ours, or None. `number` is the id that we gave it, if we ever did."""
    user, group = find_user(name), find_group(name)
    if user and (user.pw_uid != number or user.pw_gecos != MARK):
        return f"the account {name} (uid {user.pw_uid}) exists and was not made for this agent"
    if group and group.gr_gid != number:
        return f"the group {name} (gid {group.gr_gid}) exists and was not made for this agent"
    return None


def _is_locked(name: str) -> bool:
    for fields in (line.split(":") for line in read_text("/etc/shadow").splitlines()):
        if fields[0] == name:
            # A locked password alone still lets an SSH key in; an expired account does not.
            return fields[1] == "!" and fields[7] == "1"
    return False


class Account(Resource):
    """`number` is both the uid and the gid."""

    def __init__(self, name: str, number: int, home: str) -> None:
        self.key = f"account {name}"
        self.name, self.number, self.home = name, number, home
        self.shell = find_program("nologin") or "/bin/false"

    def observe(self) -> State | None:
        user, group = find_user(self.name), find_group(self.name)
        if not user:
            return {"uid": None} if group and group.gr_gid == self.number else None
        return {
            "uid": user.pw_uid,
            "gid": user.pw_gid,
            "home": user.pw_dir,
            "shell": user.pw_shell,
            "locked": _is_locked(self.name),
            "groups": sorted({group_name(gid) for gid in os.getgrouplist(self.name, user.pw_gid)}),
            "sudo": sudoers.rights(self.name),
        }

    def desired(self) -> State:
        return {
            "uid": self.number,
            "gid": self.number,
            "home": self.home,
            "shell": self.shell,
            "locked": True,
            "groups": [self.name],
            "sudo": [],
        }

    def removed(self) -> State | None:
        # Somebody else's account that has taken the name since stays.
        return self.observe() if collision(self.name, self.number) else None

    def apply(self, before: State | None) -> None:
        if cause := collision(self.name, self.number):
            raise SandboxError(f"No account is ever adopted, and {cause}. Choose another name.")
        number = str(self.number)
        if not find_group(self.name):
            run("groupadd", "--system", "--gid", number, self.name)
        user = find_user(self.name)
        if not user:
            run(
                "useradd", "--system", "--uid", number, "--gid", number, "--no-create-home", "--no-log-init",
                "--home-dir", self.home, "--shell", self.shell, "--comment", MARK, self.name,
            )  # fmt: skip
        # usermod refuses --home while the account has a process, so it is passed only when needed.
        home = ("--home", self.home) if user and user.pw_dir != self.home else ()
        locked = ("--shell", self.shell, "--password", "!", "--expiredate", "1")
        run("usermod", "--gid", number, "--groups", "", *locked, *home, self.name)
        if self.drift():
            sudoers.deny(self.name)
            if cause := self.drift():
                remedy = "This does not come from the host's own files: undo it in the directory service."
                raise SandboxError(f"{cause}. {remedy}")

    def remove(self) -> None:
        if find_user(self.name):
            run("userdel", self.name)
        if find_group(self.name):
            run("groupdel", self.name)
        sudoers.forget(self.name)
