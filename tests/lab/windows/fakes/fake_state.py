"""The fake Windows' tables, accounts and access checks. They encode our assumptions, and prove nothing of Windows."""

import json
import ntpath
import os
import time
from ipaddress import ip_address

FOLDER = "Z:/var/lib/fake-windows"
SYSTEM, ADMINISTRATORS, USERS = "S-1-5-18", "S-1-5-32-544", "S-1-5-32-545"
AUTHENTICATED, PACKAGES = "S-1-5-11", "S-1-15-2-1"
PEOPLE = {
    "Administrator": "S-1-5-21-1-2-3-500",
    "alice": "S-1-5-21-1-2-3-1001",
    "bob": "S-1-5-21-1-2-3-1002",
    "SYSTEM": SYSTEM,
}
BUILT_IN = {"Administrators": ADMINISTRATORS, "Users": USERS}
FULL, MODIFY, READ = 0x1F01FF, 0x1301BF, 0x1200A9
DELETE_CHILD, DELETE, WRITE_DAC, WRITE_OWNER = 0x40, 0x10000, 0x40000, 0x80000
FILES, FOLDERS, NOT_HERE, INHERITED = 1, 2, 8, 16
ALL = FILES | FOLDERS


def _stock(*grants):
    entries = [
        [True, flags, mask, sid] for sid, mask, flags in ((SYSTEM, FULL, ALL), (ADMINISTRATORS, FULL, ALL), *grants)
    ]
    return {"owner": ADMINISTRATORS, "protected": True, "entries": entries}


STOCK = {
    "c:\\": _stock((USERS, READ, ALL), (AUTHENTICATED, MODIFY, ALL | NOT_HERE), (AUTHENTICATED, 4, 0)),
    **{
        f"c:\\{name}": _stock((USERS, READ, ALL), (PACKAGES, READ, ALL))
        for name in ("windows", "program files", "program files (x86)")
    },
    "c:\\programdata": _stock((USERS, READ, ALL), (USERS, 0x116, FOLDERS)),
    "c:\\users": _stock((USERS, READ, ALL)),
    "c:\\users\\public": _stock(("S-1-5-3", MODIFY, ALL)),
    "c:\\users\\root": _stock(),
    **{f"c:\\users\\{name}": _stock((PEOPLE[name], FULL, ALL)) for name in ("alice", "bob")},
    "c:\\windows\\temp": _stock((USERS, 0x100026, FOLDERS)),
    "c:\\windows\\tasks": _stock((AUTHENTICATED, 0x1200AB, 0)),
}


def _with_retries(action):
    for _attempt in range(200):
        try:
            return action()
        except (PermissionError, FileExistsError):
            time.sleep(0.02)
    return action()


def table(name):
    def load():
        with open(f"{FOLDER}/{name}.json", encoding="utf-8") as file:
            return json.load(file)

    try:
        return _with_retries(load)
    except FileNotFoundError:
        return {}


def store(name, key, value):
    """Write one row, or delete it if `value` is None. The exclusive creation of the new file acts as a lock."""
    with _with_retries(lambda: open(f"{FOLDER}/{name}.new", "x", encoding="utf-8")) as file:
        json.dump({each: row for each, row in {**table(name), key: value}.items() if row is not None}, file, indent=1)
    _with_retries(lambda: os.replace(f"{FOLDER}/{name}.new", f"{FOLDER}/{name}.json"))


def sids_by_name():
    return {
        **PEOPLE,
        **BUILT_IN,
        **{name: row["SID"] for kind in ("users", "groups") for name, row in table(kind).items()},
    }


def identity(name):
    known, user = sids_by_name(), table("users").get(name)
    groups = ["S-1-1-0", AUTHENTICATED, USERS]
    if user:
        groups += ["S-1-5-3", "S-1-5-113", *(known[group] for group in user["Groups"])]
    if name in ("Administrator", "SYSTEM"):
        groups.append(ADMINISTRATORS)
    return {
        "name": name,
        "sid": known[name],
        "groups": groups,
        "privileges": ["SeChangeNotifyPrivilege", "SeShutdownPrivilege"],
        "container": None,
    }


def key_of(path):
    return ntpath.abspath(os.fsdecode(path).removeprefix("\\\\?\\")).lower()


def descriptor(key, stored):
    own = stored.get(key) or STOCK.get(key) or {"owner": ADMINISTRATORS, "protected": False, "entries": []}
    parent = ntpath.dirname(key)
    entries = list(own["entries"])
    for allows, flags, mask, sid in [] if own["protected"] or parent == key else descriptor(parent, stored)["entries"]:
        if os.path.isdir(key) and flags & ALL:
            entries.append([allows, flags & ALL | INHERITED | (0 if flags & FOLDERS else NOT_HERE), mask, sid])
        elif flags & FILES:
            entries.append([allows, INHERITED, mask, sid])
    return {**own, "entries": entries}


def may(who, path, rights):
    """Return True if `who` has `rights` on the path. The first entry that names a right decides.

    An owner may always change the ACL. In an AppContainer, both the account and the package need the right.
    """
    key = key_of(path)
    if not key.startswith("c:") or ADMINISTRATORS in who["groups"]:
        return True
    found = descriptor(key, table("lists"))
    # A test names rights here whose denial a faulty Windows would pass over.
    ignored = table("settings").get("ignored_denials", 0)
    entries = [
        (allows, mask if allows else mask & ~ignored, sid)
        for allows, flags, mask, sid in found["entries"]
        if not flags & NOT_HERE
    ]

    def has(sids, bit):
        if bit == WRITE_DAC and found["owner"] in sids:
            return True
        return next((allows for allows, mask, sid in entries if sid in sids and mask & bit), False)

    passes = [[who["sid"], *who["groups"]], *([[PACKAGES, *who["container"]]] if who["container"] else [])]
    return all(has(sids, 1 << bit) for sids in passes for bit in range(21) if rights >> bit & 1)


def may_delete(who, path):
    """As DeleteFile and MoveFileEx document it, either right is enough."""
    return may(who, path, DELETE) or may(who, ntpath.dirname(key_of(path)), DELETE_CHILD)


def may_connect(who, host, port, is_tcp):
    """In each sublayer the heaviest filter that matches decides, and one block is enough."""
    address = ip_address("127.0.0.1" if host == "localhost" else host)

    def matches(row):
        if row["Layer"] != f"connect{address.version}" or f";{who['sid']})" not in row.get("User", f";{who['sid']})"):
            return False
        if row["IsTcp"] and not is_tcp:
            return False
        if "FirstAddress" in row and not ip_address(row["FirstAddress"]) <= address <= ip_address(row["LastAddress"]):
            return False
        if row["LeavesHost"] and address.is_loopback:
            return False
        return not row["LastPort"] or row["FirstPort"] <= port <= row["LastPort"]

    if who["container"] and address.is_loopback and who["container"][0] not in table("exemptions"):
        return False
    return all(
        max(filter(matches, rows), key=lambda row: row["Weight"], default={"Permits": True})["Permits"]
        for rows in table("filters").values()
    )
