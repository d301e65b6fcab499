"""Takes ACL entries and ownership away from an agent, file by file.

Windows' own propagation silently skips a file that it cannot open. Run as SYSTEM, it would also put a person's entries
on files that are not theirs.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Collection, Iterator

from ...._model.errors import SandboxError
from ...._model.printable import listing
from ...._model.windows import sddl
from ...._model.windows.specs import parents
from ...._system.portable import is_link
from ...._system.windows import security
from ...._system.windows.host import descriptor_of
from .accounts import sandbox_sids


def beneath(top: str, errors: list[OSError]) -> Iterator[str]:
    """Yield all that lies beneath `top`, but no links. A folder that cannot be listed adds to `errors`."""
    pending = [top]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(security.LONG_PATH_PREFIX + folder) as listed:
                entries = [entry for entry in listed if not is_link(entry.stat(follow_symlinks=False))]
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            errors.append(error)
            continue
        for entry in entries:
            yield (path := f"{folder}\\{entry.name}")
            if entry.is_dir(follow_symlinks=False):
                pending.append(path)


def is_owned_by_agent(descriptor: sddl.Descriptor) -> bool:
    """An owner may rewrite an ACL whatever it says, so no denial holds against the agent that owns the file."""
    return descriptor.owner not in sddl.TRUSTED and descriptor.owner in sandbox_sids()


def non_agent_owner(path: str) -> str:
    """Return the owner of the path or, if that is an agent, of the nearest folder above it that no agent owns."""
    descriptors = map(descriptor_of, [path, *parents(path)])
    return next((each.owner for each in descriptors if not is_owned_by_agent(each)), sddl.ADMINISTRATORS)


def clear(path: str, is_unwanted: Callable[[sddl.Entry], bool], owners: Collection[str], new_owner: str) -> None:
    """Remove entries from one file. If one of `owners` has it, it goes to `new_owner` with only what it inherits."""
    with security.Secured(path, change_dacl=True, change_owner=True) as secured:
        found = sddl.Descriptor(secured.read())
        if found.owner in owners:
            entries = [entry for entry in found.entries if entry.has("ID") and not is_unwanted(entry)]
            if not any(entry.allows for entry in entries):
                flags = sddl.INHERITED_BY_ALL if os.path.isdir(path) else ""
                entries.append(sddl.Entry(True, flags, sddl.FULL, new_owner))
            secured.write_here("D:AI" + "".join(map(str, entries)), new_owner)
        elif unwanted := list(filter(is_unwanted, found.entries)):
            secured.write_here(found.edited([], unwanted))


def clear_beneath(top: str, is_unwanted: Callable[[sddl.Entry], bool], owners: Collection[str] = ()) -> None:
    """Clear all that lies beneath `top`. A failure raises once every file has been tried."""
    new_owner, errors = non_agent_owner(top), list[OSError]()
    for path in beneath(top, errors):
        try:
            clear(path, is_unwanted, owners, new_owner)
        except FileNotFoundError:
            continue
        except OSError as error:
            error.filename = path
            errors.append(error)
    if errors:
        raise SandboxError(f"Some ACLs in {top} could not be changed: {listing(list(map(str, errors)))}.")


def descriptors_beneath(top: str) -> Iterator[tuple[str, sddl.Descriptor]]:
    """Yield each path beneath `top` with its ACL. Skip an unreadable one, which cannot be open to all."""
    for path in beneath(top, []):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            yield path, descriptor_of(path)


def defeats_inherited_denial(descriptor: sddl.Descriptor) -> bool:
    """Return True if the ACL has an explicit grant to all users, which takes precedence over an inherited denial."""
    rights = sddl.ANY_USE & ~sddl.PASS
    return descriptor.opens_to(sddl.ANY_AGENT, rights, beneath=True, inherited_too=descriptor.is_protected)
