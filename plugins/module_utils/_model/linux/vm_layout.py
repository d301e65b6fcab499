"""The names and addresses on which a virtual machine and its monitor agree."""

from __future__ import annotations

from .. import layout

# In the fence: the kernel, the initial RAM disk and the disk.
IMAGE = f"{layout.RUNTIME}/machine"
KVM = "/dev/kvm"
# On the guest kernel's command line, for the probe to find.
KERNEL_MARK = "agent_sandbox.guest=1"
# What the first process needs before it can mount the rest: the host's Python, and our program.
FIRST_SHARES = ("/usr", layout.RUNTIME)
SHARE_OPTIONS = "trans=virtio,version=9p2000.L,msize=512000"

# Link-local, so that no address that a policy can allow is among them. MONITOR leads to the fence's loopback.
NETWORK, MONITOR, RESOLVER, GUEST = "169.254.2.0/24", "169.254.2.2", "169.254.2.3", "169.254.2.15"
# The stream that stands for the terminal. Any other has the number of the first descriptor that it serves.
TERMINAL = 3


def share_of(path: str) -> str:
    """The folder of the fence through which a machine gets `path`.

    Never the root: through its /proc, a guest's kernel could write QEMU's memory.
    """
    return layout.RUNTIME if path.startswith(f"{layout.RUNTIME}/") else "/" + path.split("/")[1]


def arrival_port(index: int) -> int:
    """Where connections to a published port enter the guest. The agent cannot bind one this low, so none is in its way."""
    return 1 + index
