"""Closes a person's state folder, which has their checkouts' snapshots, to others. The person runs this."""

from __future__ import annotations

import os

from ..._git import state_folder
from ..._model.windows import sddl
from ..._system.portable import is_link
from ..._system.windows import security
from ..._system.windows.host import descriptor_of


def protect_state_folder(home: str, sid: str) -> None:
    """It inherits nothing afterwards, so that no grant of a folder above reaches it, now or later."""
    folder = state_folder.top(home)
    try:
        os.makedirs(folder, exist_ok=True)
    except PermissionError:
        # The checkout session says what follows from a home that cannot be written.
        return
    if is_link(os.lstat(folder)):
        # Nothing is stored through a link, and the folder behind it must keep its rights.
        return
    found = descriptor_of(folder)
    if not found.is_protected or set(found.untrusted_holders(sddl.ANY_USE)) - {sid}:
        with security.Secured(folder, change_dacl=True) as secured:
            secured.write(sddl.private_dacl(sddl.Entry(True, sddl.INHERITED_BY_ALL, sddl.FULL, sid)), protect=True)
