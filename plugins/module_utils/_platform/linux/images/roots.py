"""The format `root`: a root file system as a folder, which sandboxes see through an overlay and never change."""

from __future__ import annotations

import os

from ...._model.errors import SandboxError
from ...._model.policy import ImageSource
from ...._state.image_record import ImageDetails
from ...._system.commands import output
from ...._system.trusted_paths import open_trusted
from ..root_workspaces import find_writable, root_workspaces
from .sources import fetch_tarball
from .unpacking import unpack

# An expression for find. It is applied to usr only, since a real root file system has such files in tmp and var.
WRITABLE_BY_OTHERS = ("!", "-type", "l", "(", "!", "-uid", "0", "-o", "-perm", "-o+w", ")")


def build(source: ImageSource, folder: str) -> ImageDetails:
    root, given = f"{folder}/root", source.get("folder")
    if given:
        if problem := _folder_problem(given):
            raise SandboxError(f"image.folder: {given} {problem}.")
        os.symlink(given, root)
    else:
        unpack(tarball := fetch_tarball(source, folder), root)
        os.unlink(tarball)
    if not os.path.lexists(f"{root}/usr"):
        found = ", ".join(sorted(os.listdir(root))[:5]) or "nothing"
        raise SandboxError(f"image: this is not a root file system. It needs usr at its top, and has {found}.")
    if given and (unsafe := output("find", f"{root}/usr", "-xdev", *WRITABLE_BY_OTHERS, "-print", "-quit").strip()):
        path = given + unsafe.removeprefix(root)
        raise SandboxError(f"image.folder: {path} can be changed by someone other than root. Give all of usr to root.")
    return {}


def is_intact(folder: str, details: ImageDetails) -> bool:
    root = f"{folder}/root"
    return not _folder_problem(os.readlink(root)) if os.path.islink(root) else os.path.isdir(root)


def release(details: ImageDetails) -> None:
    """Do nothing: a folder that the policy names is the host's, and the store has only a link to it."""


def _folder_problem(path: str) -> str | None:
    try:
        opened = open_trusted(path)
    except OSError as error:
        return f"cannot be opened on this host: {error.strerror}. Correct it, or make it first"
    found = os.fstat(opened.fd)
    os.close(opened.fd)
    if not os.path.isdir(opened.path) or opened.path == "/":
        return "is not a folder of its own. For a tarball, use image.file"
    if not opened.is_root_only or found.st_uid != 0 or found.st_mode & 0o022:
        return "can be changed or replaced by someone other than root. Give it and the folders above it to root alone"
    if problem := find_writable([*(where for where, _target in opened.links), opened.path], root_workspaces()):
        return f"can be changed by an agent: {problem}. Move it"
    if not found.st_mode & 0o001:
        return "can be entered only by root, and so not by the agent. Run chmod 755 on it"
    return None
