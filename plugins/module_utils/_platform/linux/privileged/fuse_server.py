"""Starts bindfs as a person, in a mount namespace that holds only the system's programs and what root adds later."""

from __future__ import annotations

import os
import resource
import stat
import subprocess

from ...._model import layout
from ...._model.errors import SandboxError
from ...._system.commands import ENVIRONMENT, find_program
from ...._system.linux import kernel, seccomp
from ...posix.privileged.person import Person
from . import idmap, masks
from .set_id_filters import strict_filter

UNUSED_MOUNT_POINT = f"{layout.RUNTIME}/unused"
# Others change these files too, so nothing about them is cached. Without extended attributes, no ACL can be changed.
OPTIONS = ("-f", "--xattr-none", "-o", "attr_timeout=0,entry_timeout=0,negative_timeout=0")
# The server runs outside the agent's slice, and keeps a copy of the listing for each folder that the agent holds open.
MOST_BYTES = 1 << 30
# libfuse 2 takes a ready connection only from the program fusermount. This replaces it, and hands over standard input.
FUSERMOUNT_PATHS = [f"{folder}/fusermount{version}" for folder in ("/bin", "/usr/bin") for version in ("", "3")]
FUSERMOUNT = f"""#!{layout.PYTHON} -IS
import os, socket
if "_FUSE_COMMFD" in os.environ:
    socket.send_fds(socket.socket(fileno=int(os.environ["_FUSE_COMMFD"])), [b"0"], [0])
"""


def start(connection: int, person: Person, gid: int, agent_id: int) -> subprocess.Popen[bytes]:
    """Serve the namespace's root on `connection`, with the files of the person and of `gid` shown as the agent's."""
    if not (program := find_program("bindfs")):
        raise SandboxError("bindfs is no longer installed on this host. Deploy again.")
    # The ids are swapped as in an idmapped mount: in this namespace, the person has the agent's id.
    user_namespace = idmap.namespace_for(agent_id, person.uid, gid, writable=True)
    set_id_filter = bytes.fromhex(strict_filter())

    def confine() -> None:
        kernel.call("unshare", kernel.CLONE_NEWNS | kernel.CLONE_NEWNET | kernel.CLONE_NEWIPC)
        _change_root(agent_id)
        # It holds a descriptor for each file that any of the agent's processes has open.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        os.setgroups(person.groups)
        kernel.call("setns", user_namespace, kernel.CLONE_NEWUSER)
        os.setgid(agent_id)
        os.setuid(agent_id)
        # bindfs changes modes by name, so a folder that the agent may make set-gid could be a file by then.
        seccomp.install(set_id_filter)

    argv = [program, *OPTIONS, "/", UNUSED_MOUNT_POINT]
    try:
        # The helper's child has no threads, so it can run code between fork and exec.
        return subprocess.Popen(
            argv,
            stdin=connection,
            stdout=subprocess.DEVNULL,
            env=ENVIRONMENT,
            preexec_fn=confine,  # noqa: PLW1509
        )
    except subprocess.SubprocessError:
        raise SandboxError("this host does not let root confine bindfs.") from None


def _change_root(agent_id: int) -> None:
    os.umask(0o022)
    kernel.set_attributes(os.open("/", os.O_PATH), recursive=True)
    shown = filter(os.path.exists, (*layout.SYSTEM_FOLDERS, *layout.LOADER_PATHS))
    mounts = {path: kernel.clone_mount(os.open(path, os.O_PATH), recursive=True) for path in shown}
    # libfuse turns to fusermount only once it has opened this, and has been refused a mount of its own.
    mounts["/dev/fuse"] = kernel.clone_mount(os.open(os.devnull, os.O_PATH))
    root = kernel.new_mount("tmpfs", kernel.INERT, mode="755")
    kernel.attach(root, os.open("/tmp", os.O_PATH))
    kernel.pivot_to(root)
    for path, mount in mounts.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if stat.S_ISDIR(os.fstat(mount).st_mode):
            os.mkdir(path)
        else:
            os.mknod(path)
        kernel.set_attributes(mount, add=kernel.READ_ONLY, recursive=True)
        kernel.attach(mount, os.open(path, os.O_PATH))

    os.makedirs(UNUSED_MOUNT_POINT)
    os.mkdir(layout.INSIDE_TEXTS, 0o700)
    masks.prepare(agent_id)
    with open(script := f"{layout.RUNTIME}/fusermount", "x", encoding="ascii") as file:
        file.write(FUSERMOUNT)
    os.chmod(script, 0o755)
    for path in filter(os.path.exists, FUSERMOUNT_PATHS):
        kernel.attach(kernel.clone_mount(os.open(script, os.O_PATH)), os.open(path, os.O_PATH))
