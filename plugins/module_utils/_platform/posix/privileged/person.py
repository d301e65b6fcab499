"""Who is calling, by the host's own account database, and doing things with that person's rights."""

from __future__ import annotations

import contextlib
import os
import pwd
from collections.abc import Iterator
from typing import NamedTuple

from ...._model.errors import SandboxError
from .accounts import MARK, find_group, find_user


class Person(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str

    def is_listed(self, users: list[str]) -> bool:
        """Compare by id, since a directory service may know one account under several spellings."""
        for entry in users:
            if entry.startswith("%"):
                if (group := find_group(entry[1:])) and group.gr_gid in self.groups:
                    return True
            elif (user := find_user(entry)) and user.pw_uid == self.uid:
                return True
        return False

    @contextlib.contextmanager
    def impersonated(self) -> Iterator[None]:
        """Change only the effective ids. The real id stays root's, so the person cannot signal this process."""
        gid, groups = os.getegid(), os.getgroups()
        try:
            _set_groups(self.groups)
            os.setegid(self.gid)
            os.seteuid(self.uid)
            yield
        finally:
            os.seteuid(0)
            os.setegid(gid)
            _set_groups(groups)


def find_person(uid: int) -> Person:
    """Groups come from the database, not from the login, so that leaving one counts at once."""
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        remedy = "If your account comes from a directory, try again when the host can look it up."
        raise SandboxError(f"This host has no account with your uid, {uid}. {remedy}", "not-authorised") from None
    if user.pw_gecos.startswith(MARK):
        raise SandboxError("An agent's own account may not start or look at agents.", "not-authorised")
    return Person(user.pw_name, uid, user.pw_gid, os.getgrouplist(user.pw_name, user.pw_gid), user.pw_dir)


def _set_groups(groups: list[int]) -> None:
    # A process on macOS holds 16, and a person is often in more.
    os.setgroups(groups[: os.sysconf("SC_NGROUPS_MAX")])


def become(person: Person) -> None:
    _set_groups(person.groups)
    os.setgid(person.gid)
    os.setuid(person.uid)
