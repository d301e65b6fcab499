"""Finds the folders that this host leaves open to every account. An agent needs an explicit denial on each."""

from __future__ import annotations

import contextlib
import ntpath
import os
from collections.abc import Iterator

from ..._model.windows import sddl
from ..._system.portable import is_link
from ..._system.windows import security
from ..._system.windows.host import FOLDERS, descriptor_of

# Under the Windows folder, and again under SysWOW64 for those in System32.
STOCK_FOLDERS = (
    "Temp", "Tasks", "tracing", "debug\\WIA", "Registration\\CRMLog", "PLA\\Reports", "PLA\\Rules", "PLA\\Templates",
    "System32\\Tasks", "System32\\Tasks_Migrated", "System32\\FxsTmp", "System32\\Com\\dmp",
    "System32\\Microsoft\\Crypto\\RSA\\MachineKeys",
    "System32\\spool\\PRINTERS", "System32\\spool\\SERVERS", "System32\\spool\\drivers\\color",
)  # fmt: skip
UNDER_PROGRAM_DATA = (
    "Microsoft\\Crypto\\RSA\\MachineKeys",
    "Microsoft\\Crypto\\DSS\\MachineKeys",
    "Microsoft\\Windows\\WER",
    "Microsoft\\DeviceSync",
)
# Where Windows copies a new profile from.
TEMPLATE_PROFILE = "default"


def _children(folder: str) -> list[str]:
    try:
        return [ntpath.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def _descriptors(paths: list[str]) -> Iterator[tuple[str, sddl.Descriptor]]:
    """Yield each path with its ACL. Skip links, and what is missing or locked, such as the page file."""
    for path in paths:
        with contextlib.suppress(OSError):
            if not is_link(os.lstat(path)):
                yield path, descriptor_of(path)


def _public() -> str:
    return ntpath.join(security.profiles_folder(), "Public")


def best_known_folders() -> list[str]:
    return [ntpath.dirname(FOLDERS.state), _public(), f"{FOLDERS.system}\\Temp", f"{FOLDERS.system}\\Tasks"]


def open_to_changes(is_contained: bool) -> dict[str, str]:
    """Return each path that every account may change, with the rule that denies it.

    This looks at each drive's root, ProgramData, what lies directly in either, and Windows' own shared folders.
    """
    sids = [sddl.ALL_PACKAGES] if is_contained else sddl.EVERY_AGENT
    roots, program_data = security.drives_with_acls(), ntpath.dirname(FOLDERS.state)
    found = {root: "no new names" for root, acl in _descriptors(roots) if acl.opens_to(sids, sddl.ANY_CHANGE)}
    stock = dict.fromkeys(
        f"{FOLDERS.system}\\{name.replace('System32', system)}"
        for name in STOCK_FOLDERS
        for system in ("System32", "SysWOW64")
    )
    for path, descriptor in _descriptors([*(path for root in roots for path in _children(root)), _public(), *stock]):
        if descriptor.opens_to(sids, sddl.ANY_CHANGE, beneath=True):
            found[path] = "no changes"
    deeper = [f"{program_data}\\{name}" for name in UNDER_PROGRAM_DATA]
    for path, descriptor in _descriptors(_children(program_data) + deeper):
        # An explicit grant takes precedence over the denial that it would inherit from ProgramData.
        if descriptor.opens_to(sids, sddl.ANY_CHANGE, beneath=True, inherited_too=program_data not in found):
            found[path] = "no changes"
    return found


def open_profiles(is_contained: bool) -> dict[str, str]:
    """Return the user profiles that somebody has shared with every account, each with the rule that denies it."""
    sids = [sddl.ALL_PACKAGES] if is_contained else sddl.EVERY_AGENT
    profiles = [path for path in _children(security.profiles_folder()) if os.path.isdir(path)]
    profiles = [path for path in profiles if ntpath.basename(path).lower() not in ("public", TEMPLATE_PROFILE)]
    return {
        path: "hide"
        for path, descriptor in _descriptors(profiles)
        if descriptor.opens_to(sids, sddl.ANY_USE & ~sddl.PASS, beneath=True)
    }
