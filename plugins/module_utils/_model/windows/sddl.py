"""Reads and edits ACLs in their text form, SDDL. Entries that are not ours keep their text and their order."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

READ, MODIFY, FULL = 0x1200A9, 0x1301BF, 0x1F01FF
# To pass through a folder and see that it is one. Node and git ask that of every folder above a file.
PASS = 0x1000A0
# These denials leave out SYNCHRONIZE and READ_CONTROL, which every open asks for.
ANY_CHANGE, ANY_USE, DELETE = 0xD0156, 0xD017F, 0x10000
ADDING, ADD_FOLDER = 0x6, 0x4
DELETE_CHILD, WRITE_DAC, WRITE_OWNER = 0x40, 0x40000, 0x80000
# Windows deletes or renames a file for whoever has DELETE on it or DELETE_CHILD on its folder. Whoever can change an
# ACL, or its owner, can take a denial out of it.
REPLACING = DELETE | DELETE_CHILD | WRITE_DAC | WRITE_OWNER
INHERITED_BY_ALL = "OICI"

SYSTEM, ADMINISTRATORS, AUTHENTICATED, ALL_PACKAGES = "S-1-5-18", "S-1-5-32-544", "S-1-5-11", "S-1-15-2-1"
NOBODY, EVERYONE, USERS, CREATOR_OWNER = "S-1-0-0", "S-1-1-0", "S-1-5-32-545", "S-1-3-0"
TRUSTED_INSTALLER = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"
TRUSTED = (SYSTEM, ADMINISTRATORS, TRUSTED_INSTALLER)
# What Windows puts in the token of any local account that signs in as a batch job.
EVERY_AGENT = (EVERYONE, "S-1-2-0", "S-1-5-3", AUTHENTICATED, "S-1-5-15", USERS, "S-1-5-113", "S-1-5-64-10")
ANY_AGENT = (*EVERY_AGENT, ALL_PACKAGES)
SIDS = {
    "SY": SYSTEM, "BA": ADMINISTRATORS, "AU": AUTHENTICATED, "AC": ALL_PACKAGES, "WD": EVERYONE, "BU": USERS,
    "CO": CREATOR_OWNER,
}  # fmt: skip
RIGHTS = {
    "FA": FULL, "FR": 0x120089, "FW": 0x120116, "FX": 0x1200A0,
    "GA": FULL, "GR": 0x120089, "GW": 0x120116, "GX": 0x1200A0,
    "CC": 0x1, "DC": 0x2, "LC": 0x4, "SW": 0x8, "RP": 0x10, "WP": 0x20, "DT": 0x40, "LO": 0x80, "CR": 0x100,
    "SD": DELETE, "RC": 0x20000, "WD": 0x40000, "WO": 0x80000,
}  # fmt: skip
GENERIC = {0x10000000: "GA", 0x20000000: "GX", 0x40000000: "GW", 0x80000000: "GR"}


class Entry(NamedTuple):
    allows: bool
    flags: str
    mask: int
    sid: str

    def __str__(self) -> str:
        return f"({'A' if self.allows else 'D'};{self.flags};{self.mask:#x};;;{self.sid})"

    def has(self, flag: str) -> bool:
        return flag in re.findall("..", self.flags)


def _entry(text: str) -> Entry:
    kind, flags, rights, _object, _inherited_object, sid = text[1:-1].split(";")[:6]
    if rights.startswith("0x"):
        mask = int(rights, 16)
        names = [name for bit, name in GENERIC.items() if mask & bit]
    else:
        # A name that is not known counts as everything.
        mask, names = 0, re.findall("..", rights)
    for name in names:
        mask |= RIGHTS.get(name, FULL)
    return Entry(not kind.endswith("D"), flags, mask & FULL, SIDS.get(sid, sid))


def _split(text: str) -> Iterator[str]:
    """Yield each entry's text. A conditional entry holds parentheses and strings of its own."""
    depth = start = 0
    for token in re.finditer(r'"[^"]*"|[()]', text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == ")" and not depth:
            yield text[start : token.end()]
            start = token.end()


class Descriptor:
    def __init__(self, sddl: str) -> None:
        head, _mark, dacl = sddl.partition("D:")
        owner = head.partition("G:")[0].removeprefix("O:")
        self.owner = SIDS.get(owner, owner)
        self._flags = dacl.partition("(")[0]
        self._texts = list(_split(dacl[len(self._flags) :]))
        # Without a DACL, everybody may do everything.
        self.has_list = "D:" in sddl and "NO_ACCESS_CONTROL" not in self._flags
        self.is_protected = self.has_list and "P" in self._flags
        self.entries = [_entry(text) for text in self._texts]

    def edited(self, add: Iterable[Entry], remove: Iterable[Entry]) -> str:
        """Return the changed DACL in canonical order: explicit denials, explicit grants, then inherited entries."""
        new = [entry for entry in dict.fromkeys(add) if entry not in self.entries]
        gone = set(remove)
        kept = [(text, entry) for text, entry in zip(self._texts, self.entries) if entry not in gone]
        own = next((index for index, (_text, entry) in enumerate(kept) if entry.has("ID")), len(kept))
        texts = [text for text, _entry in kept]
        denials, grants = ([str(entry) for entry in new if entry.allows == allows] for allows in (False, True))
        return f"D:{self._flags}{''.join([*denials, *texts[:own], *grants, *texts[own:]])}"

    def opens_to(self, sids: Iterable[str], rights: int, beneath: bool = False, inherited_too: bool = True) -> bool:
        """Return True if any of `rights` is granted to one of `sids`. Denials are ignored.

        With `beneath`, entries that apply only to children count too.
        """
        sids = set(sids)
        granted = (entry for entry in self.entries if entry.allows and entry.sid in sids and entry.mask & rights)
        return not self.has_list or any(
            (beneath or not entry.has("IO")) and (inherited_too or not entry.has("ID")) for entry in granted
        )

    def untrusted_holders(self, rights: int) -> list[str]:
        """Return who has any of `rights`, other than the system and its administrators."""
        if not self.has_list:
            return [EVERYONE]
        holders = {entry.sid for entry in self.entries if entry.allows and entry.mask & rights}
        return sorted(holders - {*TRUSTED, CREATOR_OWNER})


def private(*entries: Entry) -> str:
    """Return the SDDL of a folder that inherits nothing, and that only administrators and `entries` can use."""
    return "O:BA" + private_dacl(*entries)


def private_dacl(*entries: Entry) -> str:
    own = [Entry(True, INHERITED_BY_ALL, FULL, sid) for sid in (SYSTEM, ADMINISTRATORS)]
    return "D:P" + "".join(map(str, (*own, *entries)))
