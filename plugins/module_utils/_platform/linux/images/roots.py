"""The format `root`: a root file system as a folder, which sandboxes see through an overlay and never change."""

from __future__ import annotations

import os
from typing import Any

from ...._model.errors import SandboxError
from ...._system.commands import output
from ...._system.trusted_paths import open_trusted
from .sources import Source, fetch_tarball
from .unpacking import unpack

# For find. A real root file system has such files elsewhere, as in /tmp and /var.
LOOSE = ("!", "-type", "l", "(", "!", "-uid", "0", "-o", "-perm", "-o+w", ")")


def root_in(folder: str) -> str:
    return f"{folder}/root"


def fill(source: Source, folder: str) -> dict[str, Any]:
    root = root_in(folder)
    if "folder" in source:
        if fault := _folder_fault(source["folder"]):
            raise SandboxError(f"image.folder: {source['folder']} {fault}.")
        os.symlink(source["folder"], root)
    else:
        tarball = fetch_tarball(source, folder)
        unpack(tarball, root)
        os.unlink(tarball)
    if not os.path.lexists(f"{root}/usr"):
        found = ", ".join(sorted(os.listdir(root))[:5]) or "nothing"
        raise SandboxError(
            f"image: this is no root file system, since it has no usr at its top (it has {found}). Give one that has."
        )
    if "folder" in source and (loose := output("find", f"{root}/usr", "-xdev", *LOOSE, "-print", "-quit").strip()):
        place = source["folder"] + loose[len(root) :]
        raise SandboxError(
            f"image.folder: {place} can be changed by someone other than root. Give all of usr to root alone."
        )
    return {}


def is_whole(folder: str, details: dict[str, Any]) -> bool:
    root = root_in(folder)
    return not _folder_fault(os.readlink(root)) if os.path.islink(root) else os.path.isdir(root)


def release(details: dict[str, Any]) -> None:
    """All of it is in the store's folder. One of the host's own is only linked there."""


def _folder_fault(path: str) -> str | None:
    try:
        opened = open_trusted(path)
    except OSError as error:
        return f"cannot be opened on this host: {error.strerror}. Correct it, or make it first"
    found = os.fstat(opened.fd)
    os.close(opened.fd)
    if not os.path.isdir(opened.path) or opened.path == "/":
        return "is not a folder of its own. For a tarball, use image.file"
    if not opened.steady or found.st_uid != 0 or found.st_mode & 0o022:
        return "can be changed or replaced by someone other than root. Give it and the folders above it to root alone"
    return (
        None if found.st_mode & 0o001 else "is closed to all but root, and would be to the agent. Run chmod 755 on it"
    )
