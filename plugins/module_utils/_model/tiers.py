"""One record for each tier, which is a value of the policy's `isolation` key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

# `host`: the host's own programs. `chroot` and `container`: an image's, on the host's kernel.
Kind = Literal["host", "chroot", "container", "vm", "windows-sandbox"]


class Tier(NamedTuple):
    name: str
    kind: Kind
    platforms: tuple[str, ...] = ("Linux",)
    # How the host stores its images: `root` (a folder), `disk`, or the name of the engine that stores them itself.
    image_format: str = ""
    # The keys under `image` that may name an image for it.
    image_sources: tuple[str, ...] = ()
    # The command line of an engine that takes Docker's commands.
    client: tuple[str, ...] = ()
    # The engine's program, and the package that a deploy installs where that is missing.
    program: str = ""
    package: str = ""
    # True for an engine that can join no network namespace but another container's.
    needs_pause_container: bool = False

    @property
    def has_image_root(self) -> bool:
        """Whether the sandbox's root on the host is an image. A VM's is not, since QEMU runs in a native sandbox."""
        return self.kind in ("chroot", "container")


_ROOT_SOURCES = ("folder", "file", "suite")
_ENGINE_SOURCES = ("reference", "file", "suite")
_RECORDS = (
    Tier("native", "host", platforms=("Linux", "Darwin", "Windows")),
    Tier("chroot", "chroot", image_format="root", image_sources=_ROOT_SOURCES),
    Tier(
        "nspawn", "container", image_format="root", image_sources=_ROOT_SOURCES,
        program="systemd-nspawn", package="systemd-container",
    ),
    # The socket is named because root's own Docker context could point at a daemon elsewhere.
    Tier(
        "docker", "container", image_format="docker", image_sources=_ENGINE_SOURCES,
        client=("docker", "--host=unix:///run/docker.sock"), needs_pause_container=True,
    ),
    Tier(
        "podman", "container", image_format="podman", image_sources=_ENGINE_SOURCES,
        client=("podman",), program="podman", package="podman",
    ),
    Tier("vm", "vm", image_format="disk", image_sources=("file", "suite")),
    Tier("appcontainer", "host", platforms=("Windows",)),
    Tier("windows-sandbox", "windows-sandbox", platforms=("Windows",)),
)  # fmt: skip
TIERS = {tier.name: tier for tier in _RECORDS}


def tier_of(launch: Mapping[str, object]) -> Tier:
    """Return the tier of a Linux launch.

    A launch does not store its tier's name: adding it would change every generation, and so restart every service.
    """
    if launch.get("machine"):
        return TIERS["vm"]
    if "engine" in launch:
        return TIERS[str(launch["engine"])]
    return TIERS["chroot" if "image" in launch else "native"]
