"""The format `disk`: one ext4 file system, with its kernel and our RAM disk beside it. No machine ever changes it."""

from __future__ import annotations

import os
import struct
import tarfile

from ...._engine.agent_folders import delete_tree
from ...._model.errors import SandboxError
from ...._model.policy import ImageSource
from ...._state.image_record import ImageDetails
from ...._system.commands import error_output, output, run
from . import boot_files
from .sources import bootstrap, fetch
from .unpacking import unpack

# For a machine's /tmp and /var/tmp. It takes no room on the host until it is written.
FREE_BYTES = 16 << 30
# Debian's cloud kernel cannot share folders.
KERNEL_PACKAGE = "linux-image-amd64"
# Drivers for real hardware are most of that package, and its own RAM disk would never be used.
LEFT_OUT = ("*/modules/*/kernel/drivers/*", "*/modules/*/kernel/sound/*", "/etc/kernel/postinst.d/*")
KEPT = ("*/modules/*/virtio*", "*/modules/*/net_failover.*")
QCOW2_MAGIC, QCOW2_DATA_FILE = b"QFI\xfb", 0x4
EXT_MAGIC, EXT_MAGIC_OFFSET, SECTOR = b"\x53\xef", 1080, 512


def build(source: ImageSource, folder: str) -> ImageDetails:
    scratch, disk = f"{folder}/scratch", f"{folder}/disk"
    os.mkdir(scratch, 0o700)
    tree, others = f"{scratch}/tree", []
    if "suite" in source:
        options = [f"--dpkgopt=path-exclude={path}" for path in LEFT_OUT]
        options += [f"--dpkgopt=path-include={path}" for path in KEPT]
        bootstrap(source, tree, (KERNEL_PACKAGE,), *options)
        _make_ext4(tree, disk)
    else:
        fetch(source, given := f"{scratch}/given")
        if file_systems := _file_systems(_as_raw(given)):
            others = _extract_root(file_systems, disk)
        else:
            _unpack(given, tree)
            _make_ext4(tree, disk)
    version = boot_files.make(folder, disk, others)
    delete_tree(scratch)
    os.chmod(folder, 0o755)
    for name in os.listdir(folder):
        os.chmod(f"{folder}/{name}", 0o644)
    return {"kernel": version, "recipe": boot_files.RECIPE}


def is_intact(folder: str, details: ImageDetails) -> bool:
    has_files = all(os.path.isfile(f"{folder}/{name}") for name in ("disk", *boot_files.NAMES))
    return has_files and details["recipe"] == boot_files.RECIPE


def release(details: ImageDetails) -> None:
    """Do nothing: all of a disk image is in its folder."""


def _unpack(tarball: str, tree: str) -> None:
    if not tarfile.is_tarfile(tarball):
        raise SandboxError("image.file is neither a tarball nor a raw or qcow2 disk with an ext4 file system.")
    unpack(tarball, tree)


def _make_ext4(tree: str, disk: str) -> None:
    used = int(output("du", "--summarize", "--block-size=1", tree).split()[0])
    size = f"{(used + FREE_BYTES) >> 20}M"
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-m", "0", "-d", tree, disk, size)


def _as_raw(path: str) -> str:
    with open(path, "rb") as image:
        header = image.read(80).ljust(80, b"\0")
    if not header.startswith(QCOW2_MAGIC):
        return path
    version, backing_file, features = struct.unpack(">4xIQ56xQ", header)
    # Either names a file of the host's, which the digest does not cover and the agent would then read.
    if backing_file or (version > 2 and features & QCOW2_DATA_FILE):
        raise SandboxError("image.file is a qcow2 image that refers to another file. Merge them with qemu-img convert.")
    run("qemu-img", "convert", "-f", "qcow2", "-O", "raw", path, f"{path}.raw")
    return f"{path}.raw"


def _file_systems(raw: str) -> list[str]:
    """Return the ext file systems in a disk, each copied to a file of its own."""
    if _is_ext(raw, 0):
        return [raw]
    table = output("partx", "--noheadings", "--output=START,SECTORS", "-", raw, check=False)
    found = []
    for start, size in ((int(number) * SECTOR for number in line.split()) for line in table.splitlines()):
        if _is_ext(raw, start):
            found.append(f"{raw}.{start}")
            extent = (f"skip={start}", f"count={size}", "iflag=skip_bytes,count_bytes")
            run("dd", f"if={raw}", f"of={found[-1]}", "bs=64K", *extent, "conv=sparse")
    return found


def _is_ext(raw: str, start: int) -> bool:
    with open(raw, "rb") as image:
        return os.pread(image.fileno(), len(EXT_MAGIC), start + EXT_MAGIC_OFFSET) == EXT_MAGIC


def _extract_root(file_systems: list[str], disk: str) -> list[str]:
    """Make `disk` of the file system that has /usr. Return the others, one of which may be /boot."""
    root = next((candidate for candidate in file_systems if "usr" in boot_files.names_in(candidate, "/")), None)
    if not root:
        raise SandboxError("image.file has no ext4 file system with /usr in it. Give a disk with one, outside LVM.")
    os.rename(root, disk)
    # Status 1 says that it repaired something.
    if (checked := run("e2fsck", "-f", "-p", disk, check=False)).returncode > 1:
        raise SandboxError(f"image.file has a file system that this host cannot use: {error_output(checked)}")
    os.truncate(disk, os.path.getsize(disk) + FREE_BYTES)
    run("resize2fs", disk)
    return [other for other in file_systems if other != root]
