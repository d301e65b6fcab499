"""Closes a person's state folder, which has their checkouts' snapshots, to others. The person runs this."""

from __future__ import annotations

import os

from ..._model.forbidden import USER_STATE
from ..._model.windows import sddl
from ..._system.windows import security
from ..._system.windows.host import descriptor_of


def protect_state_folder(home: str, sid: str) -> None:
    """It inherits nothing afterwards, so that no grant of a folder above reaches it, now or later."""
    try:
        os.makedirs(folder := os.path.join(home, USER_STATE), exist_ok=True)
    except PermissionError:
        # The checkout session says what follows from a home that cannot be written.
        return
    found = descriptor_of(folder := os.path.realpath(folder))
    if not found.is_protected or set(found.untrusted_holders(sddl.ANY_USE)) - {sid}:
        with security.Secured(folder, change_dacl=True) as secured:
            secured.write(sddl.private_dacl(sddl.Entry(True, sddl.INHERITED_BY_ALL, sddl.FULL, sid)), protect=True)
