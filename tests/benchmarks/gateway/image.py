"""The image that holds the gateway's peers."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from ...lab import images
from ...lab.system import call

NPM_PREFIX = "/opt/peers"


@dataclass(frozen=True)
class ImageWithNpmPackages(images.Image):
    npm_packages: tuple[str, ...] = ()

    def complete(self, root):
        # This machine's npm, because it knows the way to the registry.
        if not shutil.which("npm"):
            call("sh", Path(images.__file__).with_name("install-packages.sh"), "npm")
        call("npm", "install", "--global", "--ignore-scripts", f"--prefix={root}{NPM_PREFIX}", *self.npm_packages)


PEERS = ImageWithNpmPackages(
    "peers",
    "trixie",
    ("squid", "bubblewrap", "socat", "ripgrep"),
    # The last release that runs on Debian 13's Node 20.
    npm_packages=("@anthropic-ai/sandbox-runtime@0.0.78",),
)
# Added here, so that the lab's own command line neither knows nor builds it.
images.IMAGES[PEERS.name] = PEERS
