"""The lab image for `isolation: vm`: a container host with QEMU, whose package source has enough of a suite to build a guest from."""

from __future__ import annotations

from dataclasses import dataclass

from .images import CUSTOMISE, Image

GUEST_PACKAGES = ("busybox-static",)
# The policy's `image` for that guest.
GUEST = {"suite": "bookworm", "packages": list(GUEST_PACKAGES), "mirror": "deb [trusted=yes] copy:/opt/lab-packages ./"}
STOCK = f"""set -eu
mkdir -p /opt/lab-packages/partial
apt-get -qq install --download-only --no-install-recommends -o Dir::State::status=/dev/null -o Dir::Cache::archives=/opt/lab-packages \\
  '?essential' apt mawk usrmerge linux-image-amd64 {" ".join(GUEST_PACKAGES)}
"""


@dataclass(frozen=True)
class MachineImage(Image):
    @property
    def script(self):
        return STOCK + CUSTOMISE


MACHINE_IMAGES = {"machines": MachineImage("machines", "bookworm", ("qemu-system-x86", "qemu-utils", "mmdebstrap"))}
