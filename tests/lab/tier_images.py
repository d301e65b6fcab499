"""Lab images for the tiers: hosts with container engines, and sources for agents' images. Built on first use."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .images import CUSTOMISE, CUSTOMISE_VM, IMAGES, Image
from .system import call

ENGINES = ("systemd-container", "docker.io", "podman", "crun", "busybox-static")
# A container host shares this machine's kernel, so its Docker touches no bridge, filter or forwarding. No engine can
# store on an overlay.
DOCKER_SETTINGS = {
    "bridge": "none",
    "iptables": False,
    "ip6tables": False,
    "ip-forward": False,
    "ip-masq": False,
    "data-root": "/srv/docker",
}
CONFIGURE_ENGINES = f"""
mkdir -p /etc/docker /etc/containers
echo '{json.dumps(DOCKER_SETTINGS)}' >/etc/docker/daemon.json
printf '[storage]\\ndriver = "overlay"\\ngraphroot = "/srv/podman"\\nrunroot = "/run/containers/storage"\\n' \
>/etc/containers/storage.conf
systemctl -q disable docker.service containerd.service podman.service podman.socket \
  podman-restart.service podman-auto-update.service docker-registry.service || true
"""
# Enough of a suite for mmdebstrap to build from, once CUSTOMISE has listed it.
STOCK_SUITE = """
mkdir -p /opt/lab-packages/partial
apt-get -qq install --download-only --no-install-recommends -o Dir::State::status=/dev/null \
-o Dir::Cache::archives=/opt/lab-packages \\
  '?essential' apt curl git python3 mawk
"""
# mmdebstrap picks the essential packages by their suite's name.
NAME_SUITE = """
printf 'Codename: %s\\nDate: %s\\nSHA256:\\n %s %s Packages\\n' "$(. /etc/os-release; echo $VERSION_CODENAME)" \
"$(date -Ru)" \\
  "$(sha256sum <Packages | cut -c-64)" "$(stat -c %s Packages)" >Release
"""
NO_SYSCTLS = """
printf '[containers]\\ndefault_sysctls = []\\n' >/etc/containers/containers.conf
"""


@dataclass(frozen=True)
class EngineImage(Image):
    @property
    def script(self):
        if self.virtual:
            return "set -eu" + CUSTOMISE + CUSTOMISE_VM + CONFIGURE_ENGINES
        return "set -eu" + STOCK_SUITE + CUSTOMISE + NAME_SUITE + CONFIGURE_ENGINES + NO_SYSCTLS


@dataclass(frozen=True)
class StockedImage(Image):
    """A base image whose package source also offers `packages`. Quick to make, since nothing is installed."""

    def fill(self, root):
        base, downloads = (
            next(image for image in IMAGES.values() if image.suite == self.suite),
            root.with_name("downloads"),
        )
        call(
            "mmdebstrap",
            "--variant=extract",
            f"--include={','.join(self.packages)}",
            "--skip=cleanup",
            self.suite,
            downloads,
        )
        # Hard links are safe, since files are only added or replaced.
        call("cp", "-al", base.ensure() / "root", root)
        stock = root / "opt/lab-packages"
        call("mv", *downloads.glob("var/cache/apt/archives/*.deb"), stock)
        call("rm", "-rf", "--one-file-system", downloads, stock / "Packages")
        call("sh", "-euc", f"cd {stock}\n" + CUSTOMISE[CUSTOMISE.index("for deb") : CUSTOMISE.index("rm -f")])


TIER_IMAGES = {
    image.name: image
    for image in (
        StockedImage("tiers", "bookworm", ("systemd-container", "busybox-static")),
        EngineImage("engines", "trixie", (*ENGINES, "docker-cli", "mmdebstrap", "docker-registry")),
        EngineImage("engines-vm", "bookworm", (*ENGINES, *IMAGES["vm"].packages), virtual=True),
    )
}
