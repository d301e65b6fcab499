"""What a virtual machine boots from: its image's kernel, and a RAM disk that leads to our first process.

The image's own boot loader and init are never run, and the host never mounts it.
"""

from __future__ import annotations

import hashlib
import lzma
import os
import re
import stat
import struct
from collections.abc import Iterator

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.linux import vm_layout
from ...._system.commands import find_program, output, run

NAMES = ("kernel", "unpacked-kernel", "initrd")
DRIVERS = (
    "virtio_pci", "virtio_console", "virtio_blk", "virtio_net", "virtio_balloon", "9pnet_virtio", "9p",
    "crc32c_generic", "ext4",
)  # fmt: skip
# A machine works without the balloon, and newer kernels have crc32c in ext4's library.
OPTIONAL_DRIVERS = ("virtio_balloon", "crc32c_generic")
PROGRAMS = ("sh", "mount", "insmod")
# Python needs /dev/urandom where the processor has no source of randomness.
# The host's /usr is mounted last, since it covers these programs. The kernel passes on where the host's Python is.
INIT = f"""#!/bin/sh -e
mount -n -t devtmpfs devtmpfs /dev
for module in /usr/modules/*; do insmod "$module"; done
mount -n -t 9p -o {vm_layout.SHARE_OPTIONS},cache=loose share1 {vm_layout.FIRST_SHARES[1]}
mount -n -t 9p -o {vm_layout.SHARE_OPTIONS},cache=loose,ro share0 {vm_layout.FIRST_SHARES[0]}
exec "$1" -IS {layout.INSIDE_PROGRAM} _guest
"""
# An image that was built with another recipe is built again.
RECIPE = hashlib.sha256(repr((INIT, DRIVERS)).encode()).hexdigest()[:12]

# Offsets in the header of a bzImage.
SETUP_SECTORS, PAYLOAD = 0x1F1, 0x248
# The ELF note marks a kernel that QEMU can start unpacked, by the PVH protocol.
XZ_MAGIC, DIRECT_ENTRY_NOTE = b"\xfd7zXZ\0", b"\x12\0\0\0Xen\0"


def make(folder: str, disk: str, others: list[str]) -> str:
    """Write the boot files to `folder`, and return the kernel's version. One of `others` may be /boot."""
    kernels = {
        name.removeprefix("vmlinuz-"): (file_system, os.path.join(place, name))
        for file_system, place in ((disk, "/boot"), *((other, "/") for other in others))
        for name in names_in(file_system, place)
        if re.fullmatch(r"vmlinuz-[\w.+~-]+", name)
    }
    problem = "has no kernel in /boot"
    for version in sorted(kernels, key=lambda version: list(map(int, re.findall(r"\d+", version))), reverse=True):
        modules = f"/lib/modules/{version}"
        dependencies = _read(disk, f"{modules}/modules.dep").decode(errors="replace")
        built_in = _read(disk, f"{modules}/modules.builtin").decode(errors="replace")
        try:
            order = load_order(dependencies, built_in)
        except KeyError as error:
            problem = f"has the kernel {version}, which lacks the driver {error.args[0]}"
            continue
        kernel = _read(*kernels[version])
        ram_disk = _ram_disk(disk, [f"{modules}/{path}" for path in order])
        for name, content in zip(NAMES, (kernel, unpacked(kernel), ram_disk)):
            with open(f"{folder}/{name}", "xb") as file:
                file.write(content)
        return version
    raise SandboxError(f"image: it {problem}. Give one with a general-purpose kernel, such as linux-image-amd64.")


def names_in(file_system: str, folder: str) -> list[str]:
    lines = output("debugfs", "-R", f"ls -p {folder}", file_system, check=False).splitlines()
    return [fields[5] for line in lines if len(fields := line.split("/")) > 6]


def _read(file_system: str, path: str) -> bytes:
    # debugfs exits with 0 whatever happens. Its first line of errors is always its version.
    done = run("debugfs", "-R", f"cat {path}", file_system, check=False)
    if errors := done.stderr.decode(errors="replace").splitlines()[1:]:
        raise SandboxError(f"image: its {path} cannot be read ({errors[0].strip()}). Install its kernel fully.")
    return done.stdout


def load_order(dependencies: str, built_in: str) -> list[str]:
    """Return the modules to load, given modules.dep and modules.builtin. Raise KeyError for a driver in neither."""

    def name_of(path: str) -> str:
        return os.path.basename(path).partition(".")[0].replace("-", "_")

    # Each line has a module and then all that it needs, the most basic last.
    lines = [line.replace(":", " ").split() for line in dependencies.splitlines()]
    needs = {name_of(paths[0]): paths[::-1] for paths in lines if paths}
    needs.update({name_of(path): [] for path in built_in.split()})
    wanted = [driver for driver in DRIVERS if driver in needs or driver not in OPTIONAL_DRIVERS]
    return list(dict.fromkeys(path for driver in wanted for path in needs[driver]))


def unpacked(kernel: bytes) -> bytes:
    """Unpack an xz kernel, which takes many seconds to unpack itself under emulation. Return any other as it is."""
    try:
        start = (kernel[SETUP_SECTORS] + 1) * 512 + struct.unpack_from("<I", kernel, PAYLOAD)[0]
        plain = lzma.LZMADecompressor().decompress(kernel[start:]) if kernel.startswith(XZ_MAGIC, start) else b""
    except (IndexError, struct.error, lzma.LZMAError):
        return kernel
    return plain if DIRECT_ENTRY_NOTE in plain else kernel


def _ram_disk(disk: str, modules: list[str]) -> bytes:
    files = {"/init": INIT.encode()}
    for index, path in enumerate(modules):
        files[f"/usr/modules/{index:03}-{os.path.basename(path)}"] = _read(disk, path)
    for name in PROGRAMS:
        program = find_program(name) or name
        for path in (program, *re.findall(r"(/\S+) \(0x", output("ldd", program))):
            with open(path, "rb") as file:
                files[f"/usr/bin/{name}" if path == program else "/usr" + path.removeprefix("/usr")] = file.read()
    links = {f"/{name}": f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")}
    return b"".join(_archive(files, links, vm_layout.FIRST_SHARES))


def _archive(files: dict[str, bytes], links: dict[str, str], folders: tuple[str, ...]) -> Iterator[bytes]:
    """Yield the parts of a cpio archive in the newc format."""
    paths = [*map(os.path.dirname, files), *folders]
    every_folder = {"/".join(path.split("/")[:depth]) for path in paths for depth in range(2, path.count("/") + 2)}
    members = [
        *((path, stat.S_IFDIR, b"") for path in sorted(every_folder - {"/"})),
        *((path, stat.S_IFLNK, target.encode()) for path, target in links.items()),
        *((path, stat.S_IFREG, content) for path, content in files.items()),
        ("TRAILER!!!", 0, b""),
    ]
    for number, (path, kind, content) in enumerate(members, 1):
        name = path.lstrip("/").encode() + b"\0"
        fields = (number, kind | 0o755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name, content):
            yield part + bytes(-len(part) % 4)
