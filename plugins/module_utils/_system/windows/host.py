"""This Windows host's folders, and the checks of who runs this process and who owns the state folder."""

from __future__ import annotations

import ntpath
import os
import sys

from ..._model.errors import SandboxError
from ..._model.host import HOST
from ..._model.windows import sddl
from ..._model.windows.layout import PYTHON_OPTIONS, Folders
from . import security
from .tokens import Token, enable_privileges

FOLDERS = Folders(os.environ.get("SYSTEMROOT", "C:\\Windows"), ntpath.dirname(HOST.program), HOST.state)
SHELL = f"{FOLDERS.system}\\System32\\cmd.exe"
# Anybody may traverse a folder with this ACL, and only administrators may list it.
PASSAGE = sddl.private(*(sddl.Entry(True, "", sddl.PASS, sid) for sid in (sddl.AUTHENTICATED, sddl.ALL_PACKAGES)))


def own_command(*argv: str) -> list[str]:
    return [python(), *PYTHON_OPTIONS, HOST.program, *argv]


def python() -> str:
    """Return the Python that tasks run. One that was sent for this deploy counts by where it will be installed."""
    program_files = ntpath.dirname(FOLDERS.programs).lower() + "\\"
    return sys.executable if sys.executable.lower().startswith(program_files) else FOLDERS.own_python


def is_administrator(token: Token) -> bool:
    return sddl.ADMINISTRATORS in token.groups(enabled_only=True)


def is_root() -> bool:
    with Token.of_process() as token:
        return is_administrator(token)


def descriptor_of(path: str) -> sddl.Descriptor:
    with security.Secured(path) as secured:
        return sddl.Descriptor(secured.read())


def begin_privileged_work(create_state: bool) -> None:
    """Enable an administrator's privileges, and check the state folder's owner. Call this before reading any record.

    Anybody can make a folder in ProgramData, and so could plant plans for SYSTEM to act on.
    """
    # To edit the ACLs of TrustedInstaller's folders, and to delete or end what an agent has locked.
    enable_privileges("SeBackupPrivilege", "SeRestorePrivilege", "SeDebugPrivilege")
    if create_state and not os.path.lexists(HOST.state):
        security.make_folder(HOST.state, PASSAGE)
    if os.path.lexists(HOST.state) and (owner := descriptor_of(HOST.state).owner) not in sddl.TRUSTED:
        problem = f"{HOST.state} belongs to {owner}, so this collection did not make it."
        raise SandboxError(f"{problem} Look at it, and move it away.")
