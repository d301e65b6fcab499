"""The user's private folder for what they keep about a checkout between runs. No agent can reach it.

It lies at the top of the home, where no workspace, personal path or write grant can hold it, and outside the
repository, where `git clean`, `git gc` and `git push` have no effect on it. Each user of it takes a subfolder.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import sys

from .._model.errors import SandboxError
from .._model.forbidden import USER_STATE
from . import files

if sys.platform != "win32":
    import pwd


# It outlasts a reboot, and is not the folder that a sandbox sees under this name.
SPARE_PARENT = "/var/tmp"


def own_home() -> str:
    """Return the home that a run of this user would use. It comes from the account database, not from $HOME."""
    if sys.platform == "win32":
        return os.path.expanduser("~")
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        problem = f"Your home cannot be found, because this host cannot look up your uid, {os.getuid()}."
        raise SandboxError(f"{problem} Try again when it can.") from None


def top(home: str) -> str:
    """Return the folder that holds the state folders of all checkouts."""
    return os.path.join(os.path.realpath(home), USER_STATE)


def writable_home(home: str) -> str:
    """Return `home`, or a stand-in for a home that is missing or read-only, as a CI account's may be."""
    if sys.platform == "win32" or os.access(top(home) if os.path.lexists(top(home)) else home, os.W_OK | os.X_OK):
        return home
    spare = os.path.join(os.path.realpath(SPARE_PARENT), f"agent-sandbox-home-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        os.mkdir(spare, 0o700)
    found = os.lstat(spare)
    if not files.is_folder(spare) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise SandboxError(f"You cannot write to {home}, and {spare} is not a private folder of yours. Remove it.")
    return spare


def path_of(home: str, root: str) -> str:
    """Return the state folder of the checkout with the real path `root`. It may not exist yet."""
    readable = re.sub(r"[^\w-]", "_", os.path.basename(root), flags=re.ASCII)[:40]
    digest = hashlib.sha256(os.fsencode(os.path.normcase(root))).hexdigest()[:16]
    return os.path.join(top(home), f"{readable}-{digest}")


def create(home: str, root: str) -> str:
    """Return a checkout's state folder, and make it if it is missing. Raise OSError or SandboxError if that fails."""
    folder = path_of(home, root)
    for path in (os.path.dirname(folder), folder):
        with contextlib.suppress(FileExistsError):
            os.mkdir(path, 0o700)
        # A link could lead into a workspace.
        if not files.is_folder(path):
            raise SandboxError(f"{path} must be a folder, and not a link to one. Move it away.")
    return folder
