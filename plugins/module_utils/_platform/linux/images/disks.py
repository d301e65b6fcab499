"""The format `disk`: one ext4 file system, with its kernel and our RAM disk beside it. No machine ever changes it."""

from __future__ import annotations

import os
import struct
import tarfile
from typing import Any

from ...._engine.agent_folders import delete_tree
from ...._model.errors import SandboxError
from ...._system.commands import complaint, output, run
from . import boot_files
from .sources import Source, bootstrap, fetch
from .unpacking import unpack

# For a machine's /tmp and /var/tmp. It takes no room on the host until it is written.
FREE_BYTES = 16 << 30
# Debian's cloud kernel cannot share folders.
KERNEL_PACKAGE = "linux-image-amd64"
# Drivers for real hardware are most of that package, and its own RAM disk would never be used.
LEFT_OUT = ("*/modules/*/kernel/drivers/*", "*/modules/*/kernel/sound/*", "/etc/kernel/postinst.d/*")
KEPT = ("*/modules/*/virtio*", "*/modules/*/net_failover.*")
QCOW2_MAGIC, QCOW2_DATA_FILE = b"QFI\xfb", 0x4
EXT_MAGIC, EXT_MAGIC_PLACE, SECTOR = b"\x53\xef", 1080, 512


def fill(source: Source, folder: str) -> dict[str, Any]:
    scratch, disk = f"{folder}/scratch", f"{folder}/disk"
    os.mkdir(scratch, 0o700)
    tree, others = f"{scratch}/tree", []
    if "suite" in source:
        options = [
            *(f"--dpkgopt=path-exclude={path}" for path in LEFT_OUT),
            *(f"--dpkgopt=path-include={path}" for path in KEPT),
        ]
        bootstrap(source, tree, (KERNEL_PACKAGE,), *options)
        _format(tree, disk)
    else:
        fetch(source, given := f"{scratch}/given")
        if file_systems := _file_systems(_as_raw(given)):
            others = _take_root(file_systems, disk)
        else:
            _unpack(given, tree)
            _format(tree, disk)
    version = boot_files.make(folder, disk, others)
    delete_tree(scratch)
    for path in (folder, *(f"{folder}/{name}" for name in os.listdir(folder))):
        os.chmod(path, 0o755 if path == folder else 0o644)
    return {"kernel": version, "recipe": boot_files.RECIPE}


def is_whole(folder: str, details: dict[str, Any]) -> bool:
    return details["recipe"] == boot_files.RECIPE and all(
        os.path.isfile(f"{folder}/{name}") for name in ("disk", *boot_files.NAMES)
    )


def release(details: dict[str, Any]) -> None:
    """All of it is in the store's folder."""


def _unpack(tarball: str, tree: str) -> None:
    if not tarfile.is_tarfile(tarball):
        raise SandboxError(
            "image.file is no raw or qcow2 disk with an ext4 file system, and no tarball. Give isolation: vm one of those."
        )
    unpack(tarball, tree)


def _format(tree: str, disk: str) -> None:
    used = int(output("du", "--summarize", "--block-size=1", tree).split()[0])
    run(
        "mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-m", "0", "-d", tree, disk, f"{(used + FREE_BYTES) >> 20}M"
    )


def _as_raw(path: str) -> str:
    with open(path, "rb") as image:
        header = image.read(80).ljust(80, b"\0")
    if not header.startswith(QCOW2_MAGIC):
        return path
    version, backing_file, features = struct.unpack(">4xIQ56xQ", header)
    # Either names a file of the host's, which the digest does not cover and the agent would then read.
    if backing_file or (version > 2 and features & QCOW2_DATA_FILE):
        raise SandboxError(
            "image.file is a qcow2 image that refers to another file. Make one file of it with qemu-img convert."
        )
    run("qemu-img", "convert", "-f", "qcow2", "-O", "raw", path, f"{path}.raw")
    return f"{path}.raw"


def _file_systems(raw: str) -> list[str]:
    """The ext file systems in a disk, each as a file of its own."""
    if _is_ext(raw, 0):
        return [raw]
    table = output("partx", "--noheadings", "--output=START,SECTORS", "-", raw, check=False)
    found = []
    for start, size in ((int(number) * SECTOR for number in line.split()) for line in table.splitlines()):
        if _is_ext(raw, start):
            found.append(f"{raw}.{start}")
            run(
                "dd",
                f"if={raw}",
                f"of={found[-1]}",
                "bs=64K",
                f"skip={start}",
                f"count={size}",
                "iflag=skip_bytes,count_bytes",
                "conv=sparse",
            )
    return found


def _is_ext(raw: str, start: int) -> bool:
    with open(raw, "rb") as image:
        return os.pread(image.fileno(), len(EXT_MAGIC), start + EXT_MAGIC_PLACE) == EXT_MAGIC


def _take_root(file_systems: list[str], disk: str) -> list[str]:
    """Returns the others, one of which may be /boot."""
    root = next((candidate for candidate in file_systems if "usr" in boot_files.names_in(candidate, "/")), None)
    if not root:
        raise SandboxError(
            "image.file has no ext4 file system with /usr in it. Give a disk whose root is on ext4, outside LVM."
        )
    os.rename(root, disk)
    # 1 says that it mended something.
    if (checked := run("e2fsck", "-f", "-p", disk, check=False)).returncode > 1:
        raise SandboxError(f"image.file has a file system that this host cannot use: {complaint(checked)}")
    os.truncate(disk, os.path.getsize(disk) + FREE_BYTES)
    run("resize2fs", disk)
    return [other for other in file_systems if other != root]
