"""Says whether a person is still among an agent's users, or that the account database may have failed to tell."""

from __future__ import annotations

import pwd
import re

from ..._model.person import Standing, bare_name
from ..._system.files import read_text
from .privileged.accounts import find_group, find_user
from .privileged.person import find_person

NSSWITCH = "/etc/nsswitch.conf"
# The sources of nsswitch.conf(5) that need no server.
LOCAL_SOURCES = {"files", "systemd", "altfiles", "extrausers"}


def standing_of(name: str, uid: int, users: list[str]) -> Standing:
    """Python reports a failed lookup as it does a name that does not exist, and so do most directory clients."""
    not_found: Standing = "unknown" if _has_directory() else "unlisted"
    groups = [find_group(entry[1:]) for entry in users if entry.startswith("%")]
    is_named = bare_name(name) in [bare_name(entry) for entry in users if not entry.startswith("%")]
    try:
        current = pwd.getpwuid(uid).pw_name
    except KeyError:
        current = ""
    if bare_name(current) != bare_name(name):
        return not_found if groups or is_named else "unlisted"
    # A failure can also leave a group out of the person's own list, without a word.
    if find_person(uid).is_listed(users) or any(group and current in group.gr_mem for group in groups):
        return "listed"
    has_unknown_spelling = any(bare_name(entry) == bare_name(name) and not find_user(entry) for entry in users)
    return not_found if None in groups or has_unknown_spelling else "unlisted"


def _has_directory() -> bool:
    try:
        text = read_text(NSSWITCH)
    except FileNotFoundError:
        return True  # As on macOS, where Open Directory serves every account.
    lines = re.findall(r"^\s*(?:passwd|group|initgroups)\s*:([^#\n]*)", text, re.MULTILINE)
    return not LOCAL_SOURCES.issuperset(re.sub(r"\[.*?\]", " ", " ".join(lines)).split())
