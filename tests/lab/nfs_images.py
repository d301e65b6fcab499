"""Hosts whose homes lie on file systems that cannot be idmapped."""

from __future__ import annotations

from .images import IMAGES, Image

NFS_IMAGES = {
    image.name: image
    for image in (
        Image("bindfs", "trixie", ("bindfs",)),
        Image("nfs-vm", "bookworm", (*IMAGES["vm"].packages, "bindfs", "nfs-kernel-server"), virtual=True),
    )
}
