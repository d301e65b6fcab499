"""Root's work in folders that an agent or a person can change under it: always by descriptor, and through no link."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Collection, Iterator

from ...._engine import agent_folders
from ...._engine.host_files import Directory
from ...._engine.reconcile import State
from ...._model.macos import layout
from ...._system.files import make_folders
from ...._system.macos.libsystem import library

# Opens a link itself. Python 3.9 has no name for it.
O_SYMLINK = 0x200000
LOCKS = stat.UF_IMMUTABLE | stat.UF_APPEND
OPEN_FLAGS = {
    stat.S_IFREG: os.O_NOFOLLOW | os.O_NONBLOCK,
    stat.S_IFDIR: os.O_NOFOLLOW | os.O_DIRECTORY,
    stat.S_IFLNK: O_SYMLINK | os.O_NONBLOCK,
}


def _unlock(fd: int) -> None:
    """Clear the flags, which an owner can set, with which not even root may change a file."""
    if (flags := getattr(os.fstat(fd), "st_flags", 0)) & LOCKS:
        library().fchflags(fd, flags & ~LOCKS)


def hand_over(top: str, owners: Collection[int], uid: int, gid: int) -> list[str]:
    """Give away what belongs to `owners`, and return the names for which that failed.

    `top` is a real path, so a link on the way there has been planted. The owner is read from the descriptor, since
    macOS lets anybody hard-link root's files.
    """
    failed = []

    def give(name: str, folder: int) -> None:
        try:
            found = os.lstat(name, dir_fd=folder)
            if found.st_uid in owners and (flags := OPEN_FLAGS.get(stat.S_IFMT(found.st_mode))):
                with open_at(name, flags, folder) as fd:
                    if os.fstat(fd).st_uid in owners:
                        _unlock(fd)
                        os.fchown(fd, uid, gid)
        except FileNotFoundError:
            pass
        except OSError:
            failed.append(name)

    def give_beneath(name: str, parent: int) -> None:
        try:
            with open_at(name, OPEN_FLAGS[stat.S_IFDIR], parent) as start:
                for _path, folders, files, folder in os.fwalk(dir_fd=start):
                    for each in (*folders, *files):
                        give(each, folder)
        except RecursionError:
            failed.append("what lies too deep")
        except OSError:
            pass  # It is no folder, or give() names it.

    *way, name = top.split("/")[1:]
    try:
        with contextlib.ExitStack() as stack:
            parent = stack.enter_context(open_at("/", OPEN_FLAGS[stat.S_IFDIR], None))
            for step in way:
                parent = stack.enter_context(open_at(step, OPEN_FLAGS[stat.S_IFDIR], parent))
            give_beneath(name, parent)
            give(name, parent)
    except FileNotFoundError:
        pass
    except OSError:
        failed.append(top)
    return failed


@contextlib.contextmanager
def open_at(name: str, flags: int, folder: int | None) -> Iterator[int]:
    fd = os.open(name, flags, 0o644, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


@contextlib.contextmanager
def _parent_in(top: str, relative: str, owner: int) -> Iterator[int]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(open_at(top, OPEN_FLAGS[stat.S_IFDIR], None))
        for name in relative.split("/")[:-1]:
            _unlock(folder)
            if is_new := not _clear_unless(stat.S_IFDIR, name, folder):
                os.mkdir(name, 0o755, dir_fd=folder)
            folder = stack.enter_context(open_at(name, OPEN_FLAGS[stat.S_IFDIR], folder))
            if is_new:
                os.fchown(folder, owner, owner)
                os.fchmod(folder, 0o755)
        _unlock(folder)
        yield folder


def _clear_unless(kind: int, name: str, folder: int) -> bool:
    """Return True if `name` is of that kind. Move anything else out of the way."""
    try:
        if stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode) == kind:
            return True
        os.rename(name, f"{name}.replaced-{os.urandom(3).hex()}", src_dir_fd=folder, dst_dir_fd=folder)
    except FileNotFoundError:
        pass
    return False


def put_text(top: str, relative: str, text: str, owner: int, mode: int = 0o644) -> None:
    name, fresh = os.path.basename(relative), f".agent-sandbox-{os.urandom(6).hex()}"
    with _parent_in(top, relative, owner) as folder, open_at(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, folder) as fd:
        with open(fd, "wb", closefd=False) as file:
            file.write(os.fsencode(text))
        os.fchown(fd, owner, owner)
        os.fchmod(fd, mode)
        _clear_unless(stat.S_IFREG, name, folder)
        os.rename(fresh, name, src_dir_fd=folder, dst_dir_fd=folder)


def put_link(top: str, relative: str, target: str, owner: int) -> None:
    name, fresh = os.path.basename(relative), f".agent-sandbox-{os.urandom(6).hex()}"
    with _parent_in(top, relative, owner) as folder:
        os.symlink(target, fresh, dir_fd=folder)
        _clear_unless(stat.S_IFLNK, name, folder)
        os.rename(fresh, name, src_dir_fd=folder, dst_dir_fd=folder)


def remove_link(top: str, relative: str) -> None:
    """Leave anything but a link alone: the agent may have put a file of its own there."""
    *way, name = relative.split("/")
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        folder = None
        for step in (top, *way):
            folder = stack.enter_context(open_at(step, OPEN_FLAGS[stat.S_IFDIR], folder))
        if stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
            os.unlink(name, dir_fd=folder)


class AgentDirectory(agent_folders.AgentDirectory):
    def change_owner(self, owner: int, uid: int, gid: int) -> None:
        hand_over(layout.real(self.path), [owner], uid, gid)


class GroupFolder(Directory):
    """Root's folder, through which one group alone may pass, whatever the modes of what it holds."""

    def __init__(self, path: str, gid: int) -> None:
        super().__init__(path, "0710")
        self.gid = gid

    def observe(self) -> State | None:
        state = super().observe()
        return {**state, "group": os.lstat(self.path).st_gid} if state else None

    def desired(self) -> State:
        return {**super().desired(), "group": self.gid}

    def removed(self) -> State | None:
        return {**self.desired(), "group": 0}

    def apply(self, before: State | None) -> None:
        make_folders(self.path)
        os.chmod(self.path, int(self.mode, 8))
        os.chown(self.path, 0, self.gid)

    def remove(self) -> None:
        os.chown(self.path, 0, 0)
