"""How a person's files can be shared from each type of file system. The types are those of /proc/mounts."""

from __future__ import annotations

# Idmapping works on these in every kernel that we support. On other types it is tried first too.
IDMAPPED = ("ext4", "xfs", "btrfs")
# Other hosts can change these, and the time stamps are the server's.
NETWORK = ("nfs", "nfs4")
# Where these cannot be idmapped, bindfs shares them. A mask holds only on a file system that knows each file by one
# name, and does not drop a mount when a lookup fails. SMB and FAT fail the first test, and FUSE the second.
SHARED_BY_FUSE = (*NETWORK, "ecryptfs", "zfs", "overlay", "tmpfs", "ramfs")
# A file server or ZFS shows earlier copies of a folder's files under these names, also where no listing has them.
SNAPSHOT_FOLDERS = (".snapshot", ".zfs")
# The sandbox's mounts of that kind have the type fuse.agent-sandbox.
FUSE_SUBTYPE = "agent-sandbox"
FUSE_DEVICE = "/dev/fuse"
