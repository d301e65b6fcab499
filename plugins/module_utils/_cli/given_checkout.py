"""`run --checkout FOLDER`: an unattended run in a given checkout, as a CI runner starts one.

In another account's folder, root gives up its rights here, and the rest is that account's ordinary run. For root's
own folder, see `_platform/linux/privileged/root_checkouts.py`.
"""

from __future__ import annotations

import os
import stat

from .._model.errors import SandboxError
from .._model.setting import VARIABLES
from .._platform.posix.privileged.person import become, find_person
from .._system.trusted_paths import open_trusted

# The rest of root's environment is not for the owner, whose own commands renew their keys in it.
KEPT_VARIABLES = (
    *VARIABLES, "PATH", "TZ", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL",
)  # fmt: skip


def enter(folder: str) -> None:
    """Change to the folder. Root first becomes its owner, for good."""
    try:
        if os.geteuid() == 0:
            folder = _become_owner(folder if os.path.isabs(folder) else os.path.join(os.getcwd(), folder))
        os.chdir(folder)
    except OSError as error:
        raise SandboxError(f"--checkout: {folder} cannot be used: {error.strerror}.", "usage") from None
    os.environ["PWD"] = os.getcwd()


def _become_owner(folder: str) -> str:
    """Return the folder's real path. A link that somebody planted must not choose the account."""
    opened = open_trusted(folder)
    found = os.fstat(opened.fd)
    os.close(opened.fd)
    if not stat.S_ISDIR(found.st_mode):
        raise SandboxError(f"--checkout: {folder} is not a folder.", "usage")
    # What an agent writes in root's checkout belongs to root, so a link of root's is no proof that root made it.
    if links := [where for where, _target in opened.links if os.path.dirname(where) != "/"]:
        raise SandboxError(f"--checkout: {links[0]} is a link. Name the real path instead.", "usage")
    if found.st_uid == 0:
        return opened.path
    try:
        owner = find_person(found.st_uid)
    except SandboxError:
        problem = f"belongs to uid {found.st_uid}, which has no account here or is an agent's"
        raise SandboxError(f"--checkout: {folder} {problem}. Give it to the runner's account.", "usage") from None
    kept = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    os.environ.clear()
    os.environ.update(kept, HOME=owner.home, USER=owner.name, LOGNAME=owner.name)
    become(owner)
    return opened.path
