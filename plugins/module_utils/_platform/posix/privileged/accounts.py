"""Looks up accounts and groups in the host's own database."""

from __future__ import annotations

import grp
import pwd

# The comment field tells our accounts from everybody else's.
MARK = "aiagent.sandbox agent"


def find_user(name: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        return None


def find_group(name: str) -> grp.struct_group | None:
    try:
        return grp.getgrnam(name)
    except KeyError:
        return None


def is_id_taken(number: int) -> bool:
    for look_up in (pwd.getpwuid, grp.getgrgid):
        try:
            look_up(number)
        except KeyError:
            continue
        return True
    return False
