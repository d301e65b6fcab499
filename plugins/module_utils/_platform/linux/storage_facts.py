"""Where people's homes lie on a Linux host, and which of its file systems cannot be idmapped."""

from __future__ import annotations

import os
import pwd

from ..._model.facts import StorageFacts
from ..._model.linux.file_systems import FUSE_DEVICE, IDMAPPED, NETWORK
from ..._model.paths import inside_any
from ..._system.commands import find_program
from ..._system.linux.mount_table import Mount, mounts_of
from .privileged import idmap
from .system_facts import disabled_namespaces

# Nobody's checkout lies in these, and container engines keep thousands of mounts there.
SKIPPED = ("/proc", "/sys", "/dev", "/run", "/snap", "/var/lib")
FIRST_PERSON_UID = 1000
# With these options, a lock on NFS is not seen by other hosts.
LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=flock"}


def describe() -> StorageFacts:
    on_top = {mount.path.encode(errors="replace").decode(): mount for mount in mounts_of()}
    mounts = {path: mount for path, mount in on_top.items() if not inside_any(path, SKIPPED)}
    # A directory service may not list its people, so /home always counts.
    people = [user for user in pwd.getpwall() if user.pw_uid >= FIRST_PERSON_UID]
    homes = [user.pw_dir for user in people if not user.pw_shell.endswith(("/nologin", "/false"))]
    parents = {"/home", *(os.path.dirname(home.rstrip("/")) for home in homes)} - {"", "/"}
    return {
        "home_parents": sorted({os.path.realpath(parent) for parent in parents}),
        "unmappable": {path: mount.file_system for path, mount in mounts.items() if _is_unmappable(mount)},
        "local_locks": [path for path, mount in mounts.items() if LOCAL_LOCKS & set(mount.options.split(","))],
        "has_fuse": os.path.exists(FUSE_DEVICE),
        "has_bindfs": bool(find_program("bindfs")),
    }


def _is_unmappable(mount: Mount) -> bool:
    # Without user namespaces every attempt would fail, and that is no fault of the file system.
    if mount.file_system in IDMAPPED or "user" in disabled_namespaces():
        return False
    # These are not opened, since a server that is down would hold up the deploy.
    if mount.file_system in (*NETWORK, "autofs"):
        return True
    try:
        fd = os.open(mount.path, os.O_PATH)
    except OSError:
        return True
    try:
        return not idmap.is_supported(fd)
    finally:
        os.close(fd)
