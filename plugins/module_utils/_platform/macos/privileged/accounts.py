"""Hidden accounts with no login, each with its own group and no other, in the Mac's local directory."""

from __future__ import annotations

import plistlib
import subprocess
from collections.abc import Iterator

from ...._engine.reconcile import Resource, State
from ...._model.errors import LeftBehind, SandboxError
from ...._model.macos.layout import IDS
from ...._state.instances import instances_of
from ...._state.manifest import Manifest
from ...._system.commands import ENVIRONMENT, error_output, run
from ...posix.privileged import sudoers
from ...posix.privileged.accounts import MARK, find_group, find_user, is_id_taken

Record = dict[str, list[str]]

NO_SUCH_RECORD = "eDSRecordNotFound"
NOT_PERMITTED = "eDSPermissionError"
FULL_DISK_ACCESS = (
    "macOS wants Full Disk Access for this. "
    "Turn on 'Allow full disk access for remote users' in the settings of Remote Login, and deploy again."
)
# What would give an account a password.
LOGIN_ATTRIBUTES = ("AuthenticationAuthority", "ShadowHashData")


def _plain(record: Record) -> Record:
    """Drop the dsAttrTypeStandard: or dsAttrTypeNative: before each name."""
    return {key.rpartition(":")[2]: values for key, values in record.items()}


def _read(path: str) -> Record | None:
    done = run("dscl", "-plist", ".", "-read", path, check=False)
    if done.returncode and NO_SUCH_RECORD not in error_output(done):
        raise SandboxError(f"dscl cannot read {path}: {error_output(done)}")
    return None if done.returncode else _plain(plistlib.loads(done.stdout))


def _groups_of(user: Record) -> list[str]:
    """Return the groups that list it. The launcher drops everyone and localaccounts, which hold every account."""
    listed = run("dscl", "-plist", ".", "-readall", "/Groups", "RecordName", "GroupMembership", "GroupMembers")
    names = {*user["RecordName"], *user.get("GeneratedUID", [])}
    return sorted(
        group["RecordName"][0]
        for group in map(_plain, plistlib.loads(listed.stdout))
        if names & {*group.get("GroupMembership", []), *group.get("GroupMembers", [])}
    )


def free_ids(reserved: set[int]) -> Iterator[int]:
    yield from (number for number in IDS if number not in reserved and not is_id_taken(number))
    raise SandboxError(
        f"Every id from {IDS[0]} to {IDS[-1]} is taken or retired. Remove agents, and retired_ids from host.json."
    )


def numbers_of(name: str) -> list[int]:
    """Return the account ids of all the agent's instances."""
    return list(filter(None, (Manifest(name).account_id, *(instance.number for instance in instances_of(name)))))


def run_as(uid: int, groups: list[int], *argv: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        argv, input=b"", capture_output=True, cwd="/", env=ENVIRONMENT, check=False,
        user=uid, group=groups[0], extra_groups=groups,
    )  # fmt: skip


def collision(name: str, number: int | None) -> str | None:
    """Return why `name` cannot be ours, or None. `number` is the id that we gave it, if we ever did."""
    for noun, folder, id_key, found in (
        ("account", "Users", "UniqueID", find_user(name)),
        ("group", "Groups", "PrimaryGroupID", find_group(name)),
    ):
        record = _read(f"/{folder}/{name}") or {}
        is_marked = record.get("RealName") == [f"{MARK} {name}"]
        # A creation that was cut short has the mark and no id yet.
        is_ours = number and is_marked and record.get(id_key, [str(number)]) == [str(number)]
        if (record or found) and not is_ours:
            return f"the {noun} {name} exists and was not made for this agent"
    return None


class Account(Resource):
    """`number` is both the uid and the gid."""

    def __init__(self, name: str, number: int, home: str) -> None:
        self.key = f"account {name}"
        self.name, self.number = name, number
        self._user, self._group = f"/Users/{name}", f"/Groups/{name}"
        # The mark comes first, and the id that makes it an account last.
        self._attributes = {
            "RealName": f"{MARK} {name}",
            "Password": "*",
            "IsHidden": "1",
            "UserShell": "/usr/bin/false",
            "NFSHomeDirectory": home,
            "PrimaryGroupID": str(number),
            "UniqueID": str(number),
        }

    def observe(self) -> State | None:
        user, group = _read(self._user), _read(self._group)
        state = {"group": " ".join((group or {}).get("PrimaryGroupID", []))}
        if not user:
            return state if group else None
        return {
            **state,
            **{key: " ".join(user.get(key, [])) for key in self._attributes},
            "logins": [key for key in LOGIN_ATTRIBUTES if key in user],
            "other groups": [name for name in _groups_of(user) if name != self.name],
            "sudo": sudoers.rights(self.name),
        }

    def desired(self) -> State:
        return {"group": str(self.number), **self._attributes, "logins": [], "other groups": [], "sudo": []}

    def removed(self) -> State | None:
        # Somebody else's account that has taken the name since stays.
        return self.observe() if collision(self.name, self.number) else None

    def apply(self, before: State | None) -> None:
        if cause := collision(self.name, self.number):
            raise SandboxError(f"No account is ever adopted, and {cause}. Choose another name.")
        found = before or {}
        if found.get("group") != str(self.number):
            for key in ("RealName", "PrimaryGroupID"):
                run("dscl", ".", "-create", self._group, key, self._attributes[key])
        for key in found.get("logins", []):
            run("dscl", ".", "-delete", self._user, key)
        for key, value in self._attributes.items():
            if found.get(key) != value:
                self._set(key, value)
        for group in found.get("other groups", []):
            run("dseditgroup", "-o", "edit", "-n", ".", "-d", self.name, "-t", "user", group)
        # Otherwise getpwnam() would go on saying that there is no such account.
        run("dscacheutil", "-flushcache")
        sudoers.deny(self.name)
        if cause := self.drift():
            raise SandboxError(f"{cause}. Fix it with dscl, and deploy again.")

    def _set(self, key: str, value: str) -> None:
        if (done := run("dscl", ".", "-create", self._user, key, value, check=False)).returncode:
            remedy = f" {FULL_DISK_ACCESS}" if NOT_PERMITTED in error_output(done) else ""
            raise SandboxError(f"dscl cannot set {key} of the account {self.name}: {error_output(done)}.{remedy}")

    def remove(self) -> None:
        if _read(self._user) and (done := run("dscl", ".", "-delete", self._user, check=False)).returncode:
            self.apply(self.observe())
            raise LeftBehind(
                f"macOS refused to delete the account {self.name} ({error_output(done)}). "
                "It stays hidden, with no login and no rights. In a Terminal with Full Disk Access, run: "
                f"sudo dscl . -delete {self._user}; sudo dscl . -delete {self._group}"
            )
        if _read(self._group):
            run("dscl", ".", "-delete", self._group)
        run("dscacheutil", "-flushcache")
        sudoers.forget(self.name)
