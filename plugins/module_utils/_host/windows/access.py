"""An agent's entries in the list of a file or folder that is not ours. Every other entry, and the owner, stay as they are."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager

from ..._engine.errors import SandboxError
from ..._engine.reconcile import Resource, State
from . import sddl
from .host import descriptor_of
from .specs import NEED_THEIR_PATH, RULES
from .win32 import security

RIGHTS = {
    sddl.PASS: "passing",
    sddl.READ: "reading",
    sddl.MODIFY: "changing",
    sddl.ANY_CHANGE: "any change",
    sddl.ANY_USE: "any use",
    sddl.DELETE: "moving",
    sddl.ADDING: "adding",
}


def resolved(trustees: list[str]) -> list[str]:
    """A name that has no SID yet, as in check mode, stands for itself."""
    return [trustee if trustee.startswith("S-1-") else security.sid_of(trustee) or trustee for trustee in trustees]


def described(entries: list[sddl.Entry]) -> list[str]:
    return sorted(
        f"{'allow' if entry.allows else 'deny'} {entry.sid} {RIGHTS.get(entry.mask) or hex(entry.mask)} {entry.flags}".rstrip() for entry in entries
    )


class Access(Resource):
    reaches_every_plan = True

    def __init__(
        self, path: str, trustees: list[str], modes: list[str], rights_of: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
    ) -> None:
        """With `rights_of`, the lists of the path and of all beneath it are changed as somebody else."""
        self.key = f"entries for {trustees[0]} on {path}"
        self._path, self._trustees, self._modes, self._rights_of = path, trustees, modes, rights_of

    def _wanted(self) -> list[sddl.Entry]:
        # Windows drops the flags of inheritance on a file.
        flags, sids = sddl.INHERITED_BY_ALL * os.path.isdir(self._path), resolved(self._trustees)
        rules = [rule for mode in self._modes for rule in RULES[mode]]
        # One denial is enough, where a grant needs both.
        entries = (sddl.Entry(allows, flags * inherited, mask, sid) for allows, inherited, mask in rules for sid in (sids if allows else sids[:1]))
        return list(dict.fromkeys(entries))

    def _own(self, descriptor: sddl.Descriptor) -> list[sddl.Entry]:
        sids = resolved(self._trustees)
        return [entry for entry in descriptor.entries if entry.sid in sids and not entry.has("ID")]

    def observe(self) -> State | None:
        try:
            own = self._own(descriptor_of(self._path))
        except (FileNotFoundError, NotADirectoryError):
            return None if NEED_THEIR_PATH & set(self._modes) else self.desired()
        return {"entries": described(own)} if own else None

    def desired(self) -> State:
        return {"entries": described(self._wanted())}

    def apply(self, before: State | None) -> None:
        self._set(self._wanted())

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            self._set([])

    def _set(self, wanted: list[sddl.Entry]) -> None:
        with self._rights_of(), security.Secured(self._path, change_dacl=True) as secured:
            descriptor = sddl.Descriptor(secured.read())
            if not descriptor.has_list:
                raise SandboxError(f"{self._path} has no access control list, so everybody may do anything to it. Give it one, on an NTFS volume.")
            own = self._own(descriptor)
            dacl = descriptor.edited(wanted, [entry for entry in own if entry not in wanted])
            if any(entry.flags for entry in set(own) ^ set(wanted)):
                secured.write(dacl, descriptor.is_protected)
            else:
                secured.write_here(dacl)
