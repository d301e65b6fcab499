"""Folders that belong to an agent, and so may hold anything, planted links included."""

from __future__ import annotations

import os

from .._model.errors import SandboxError
from .._system.commands import run
from .._system.files import make_folders
from .files import attributes
from .reconcile import Resource, State


def delete_tree(path: str) -> None:
    # rm and chown walk by descriptor, follow no link and cope with any depth.
    run("rm", *(["-rfx"] if os.uname().sysname == "Darwin" else ["-rf", "--one-file-system"]), "--", path)


class AgentDirectory(Resource):
    """A folder that an agent owns. Without `mode`, the agent may choose the mode.

    Removing it gives its content to root, or with `purge` deletes it.
    """

    def __init__(self, path: str, uid: int, gid: int, mode: str | None = None, purge: bool = False) -> None:
        self.key = self.path = path
        self.uid, self.gid = uid, gid
        self.mode = mode
        self.purge = purge

    def observe(self) -> State | None:
        state = attributes(self.path)
        if state and not self.mode:
            state["open to its owner"] = state.pop("mode")[1] == "7"
        return state

    def desired(self) -> State:
        return self._state(self.uid, self.mode)

    def removed(self) -> State | None:
        return None if self.purge else self._state(0, "0700")

    def _state(self, owner: int, mode: str | None) -> State:
        return {"type": "folder", "owner": owner, **({"mode": mode} if self.mode else {"open to its owner": True})}

    def apply(self, before: State | None) -> None:
        if before is None:
            make_folders(os.path.dirname(self.path))
            os.mkdir(self.path, 0o700)
        self._give_to(self.uid, self.gid, int(self.mode or "0700", 8))

    def remove(self) -> None:
        if self.purge:
            delete_tree(self.path)
        else:
            self._give_to(0, 0, 0o700)

    def _give_to(self, uid: int, gid: int, mode: int) -> None:
        if os.path.islink(self.path) or not os.path.isdir(self.path):
            raise SandboxError(f"{self.path} is not a folder. Move it away.")
        os.chmod(self.path, mode)
        owner = os.lstat(self.path).st_uid
        if not os.listdir(self.path):
            os.chown(self.path, uid, gid)
        elif owner != uid:
            self.change_owner(owner, uid, gid)

    def change_owner(self, owner: int, uid: int, gid: int) -> None:
        run("chown", "-R", "-h", "-P", f"--from=+{owner}", f"+{uid}:+{gid}", "--", self.path)
