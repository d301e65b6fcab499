"""The mount plan of a Linux sandbox: every path that exists inside it. A launch stores it as `view`."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypedDict

MountKind = Literal[
    "image",  # The root: an overlay of the folder `source`, or without one, what a container engine has put there.
    "system",  # The host's own, read-only, if it exists. A link stays a link. `path` is a glob pattern.
    "packaged",  # The checked copy of what packages put in /etc. Other mounts may lie in it.
    "own",  # `source`, which is one of this program's files or folders.
    "grant",  # The host's own, which the policy grants.
    "lent",  # `source`, which a person shares for one run.
    "text",  # A read-only file with `content`.
    "trust",  # A read-only store of CAs in the format `form`: those in the host's `source`, if any, and `content`.
    "layered",  # The host's own folder, read-only, under a layer in which other mounts may lie.
    "link",  # A symbolic link to `target`.
    "temp",  # A folder for this launch alone, made under `source`.
    "scratch",  # A writable folder in memory, of at most `size` bytes.
    "empty",  # An empty folder. With `source`, only if the host has that.
    "terminals",  # Pseudo-terminals, apart from the host's.
    "device",  # The host's device, as a node that the agent owns, so that it needs none of the host's groups.
    "fuse",  # The same path in the namespace of the run's FUSE server. Never stored.
    "hide",  # A mask: an empty, read-only file or folder over what is there.
]
# At one depth, what comes later is mounted over what comes earlier.
KIND_ORDER = (
    "image", "packaged", "empty", "temp", "scratch", "terminals", "device", "system", "layered", "link", "grant", "own",
    "lent", "trust", "text",
)  # fmt: skip


class Owner(TypedDict):
    uid: int
    gid: int


class _Mount(TypedDict):
    kind: MountKind
    path: str  # Inside the sandbox.


class MountSpec(_Mount, total=False):
    source: str | None  # None only for an image.
    content: str
    form: str
    target: str
    size: int
    write: bool
    optional: bool  # Skip it if the path is missing.
    owner: Owner | None  # Of a grant: idmap this owner to the agent.
    state_folder: str  # Of a grant that holds its owner's home: their folder of snapshots, which is masked.
    granted_to: int  # Of a grant in a person's instance: the account that the deploy checked its access for.
    is_home: bool  # The agent's home, at the path of the person's.
    pinned: bool  # Of a person's share: it cannot be moved away.
    is_copy: bool  # Of a person's share: it was made for this run, as a hook's wrapper or a held file's copy is.
    owned_by_agent: bool  # Of a mask, which is otherwise root's.
    matched: bool  # Of a mask: a pattern found the path, which may be a link.
    movable: bool  # Of a mask: the folders above it are not pinned.


class OpenMount(NamedTuple):
    entry: MountSpec
    mount: int = -1  # The descriptor of a detached mount, if the kind needs one.
    data: bytes = b""  # The file's content, for the kinds text and trust.


def mount_order(entry: MountSpec) -> tuple[bool, int, int, str]:
    """Sort parents before children, and masks after everything else."""
    is_mask = entry["kind"] == "hide"
    return is_mask, entry["path"].count("/"), 0 if is_mask else KIND_ORDER.index(entry["kind"]), entry["path"]


def devices_in(mounts: list[MountSpec]) -> list[str]:
    return [entry["path"] for entry in mounts if entry["kind"] == "device"]
