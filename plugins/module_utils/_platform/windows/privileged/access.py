"""An agent's entries in the ACL of a file or folder that belongs to somebody else.

Every other entry stays as it is, and so does the owner, unless that is an agent.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager

from ...._engine.reconcile import Resource, State
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.windows import layout as names
from ...._model.windows import sddl
from ...._model.windows.specs import NEED_THEIR_PATH, RULES, access_key
from ...._state.instances import instances_of
from ...._system.windows import security
from ...._system.windows.host import descriptor_of
from . import acl_cleanup

RIGHTS = {
    sddl.PASS: "passing",
    sddl.READ: "reading",
    sddl.MODIFY: "changing",
    sddl.ANY_CHANGE: "any change",
    sddl.ANY_USE: "any use",
    sddl.REPLACING: "moving or replacing",
    sddl.ADDING: "adding",
}


def sids_of(trustees: list[str]) -> list[str]:
    """Return each local trustee's SID. A name that has none yet, as in check mode, is returned as it is."""
    return [each if each.startswith("S-1-") else security.local_sid_of(each) or each for each in trustees]


def describe_entries(entries: list[sddl.Entry]) -> list[str]:
    return sorted(
        f"{'allow' if allows else 'deny'} {sid} {RIGHTS.get(mask) or hex(mask)} {flags}".rstrip()
        for allows, flags, mask, sid in entries
    )


def _accounts_in(group: str) -> list[str]:
    """Return the SIDs of the accounts in an agent's group."""
    agent = group.removeprefix(names.group(""))
    people = [layout.instance_account(instance.number) for instance in instances_of(agent) if instance.number]
    return sids_of([names.account_name(agent), *people])


class Access(Resource):
    affects_all_plans = True

    def __init__(
        self,
        path: str,
        trustees: list[str],
        modes: list[str],
        acting_as: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext,
    ) -> None:
        """`acting_as` impersonates the account with whose rights the ACLs of the path and all beneath are changed."""
        self.key = access_key(path, trustees)
        self._path, self._trustees, self._modes, self._acting_as = path, trustees, modes, acting_as

    def _wanted(self) -> list[sddl.Entry]:
        # Windows drops the inheritance flags on a file.
        flags, sids = sddl.INHERITED_BY_ALL if os.path.isdir(self._path) else "", sids_of(self._trustees)
        rules = [rule for mode in self._modes for rule in RULES[mode]]
        # In an AppContainer, a grant must name both the account and the package. A denial of the account is enough.
        entries = (
            sddl.Entry(allows, flags if inherited else "", mask, sid)
            for allows, inherited, mask in rules
            for sid in (sids if allows else sids[:1])
        )
        return list(dict.fromkeys(entries))

    def _own(self, descriptor: sddl.Descriptor) -> list[sddl.Entry]:
        sids = sids_of(self._trustees)
        return [entry for entry in descriptor.entries if entry.sid in sids and not entry.has("ID")]

    def observe(self) -> State | None:
        try:
            descriptor = descriptor_of(self._path)
        except (FileNotFoundError, NotADirectoryError):
            return None if NEED_THEIR_PATH & set(self._modes) else self.desired()
        own = self._own(descriptor)
        return (
            {"entries": describe_entries(own), "owned by an agent": acl_cleanup.is_owned_by_agent(descriptor)}
            if own
            else None
        )

    def desired(self) -> State:
        return {"entries": describe_entries(self._wanted()), "owned by an agent": False}

    def apply(self, before: State | None) -> None:
        self._set(self._wanted())

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            self.revoke_grant()
            self._set([])

    def granted(self) -> list[sddl.Entry]:
        """Return the entries of its read and write modes that are on the path now."""
        try:
            own = self._own(descriptor_of(self._path))
        except FileNotFoundError:
            return []
        return [entry for entry in own if entry.allows and entry.mask != sddl.PASS and entry in self._wanted()]

    def revoke_grant(self) -> None:
        """Revoke what the read and write modes gave, and the ownership of what the agent made. Denials stay."""
        if not (granted := self.granted()):
            return
        descriptor, grants = descriptor_of(self._path), {(entry.sid, entry.mask) for entry in granted}

        def is_inherited_grant(entry: sddl.Entry) -> bool:
            return entry.allows and entry.has("ID") and (entry.sid, entry.mask) in grants

        # Nothing beneath is lost while a folder above grants the same.
        if {(entry.sid, entry.mask) for entry in filter(is_inherited_grant, descriptor.entries)} != grants:
            accounts = _accounts_in(self._trustees[0]) if "write" in self._modes else []
            acl_cleanup.clear_beneath(self._path, is_inherited_grant, accounts)
        # The path's own entries go last: while they are there, the next deploy knows that there is work left.
        self._set([entry for entry in self._own(descriptor) if entry not in granted])

    def _set(self, wanted: list[sddl.Entry]) -> None:
        if acl_cleanup.is_owned_by_agent(found := descriptor_of(self._path)):
            acl_cleanup.clear(self._path, lambda _entry: False, [found.owner], acl_cleanup.non_agent_owner(self._path))
        with self._acting_as(), security.Secured(self._path, change_dacl=True) as secured:
            descriptor = sddl.Descriptor(secured.read())
            if not descriptor.has_list:
                problem = f"{self._path} has no access control list, so everybody may do anything to it."
                raise SandboxError(f"{problem} Give it one, on an NTFS volume.")
            own = self._own(descriptor)
            dacl = descriptor.edited(wanted, [entry for entry in own if entry not in wanted])
            if any(entry.flags for entry in set(own) ^ set(wanted)):
                secured.write(dacl, descriptor.is_protected)
            else:
                secured.write_here(dacl)
