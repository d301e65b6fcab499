"""Packages that the host needs. They are installed when missing, and never removed."""

from __future__ import annotations

import os

from ...._engine.reconcile import Resource, State
from ...._model.errors import SandboxError
from ...._model.linux.images import DEBIAN_KEYRING
from ...._model.tiers import TIERS
from ...._system.commands import error_output, find_program
from ..online import run_online

INSTALL_COMMANDS = {
    "apt-get": ("install", "-y", "-q", "--no-install-recommends", "--no-remove", "-o", "DPkg::Lock::Timeout=120"),
    "dnf": ("install", "-y"),
    "zypper": ("--non-interactive", "install"),
}
PACKAGE_NAMES = {
    "useradd": {"apt-get": "passwd", "dnf": "shadow-utils", "zypper": "shadow"},
    "apparmor_parser": {"apt-get": "apparmor", "dnf": "apparmor-parser", "zypper": "apparmor-parser"},
    "semodule": dict.fromkeys(INSTALL_COMMANDS, "policycoreutils"),
    "nft": {"apt-get": "nftables", "dnf": "nftables", "zypper": "nftables"},
    "ip": {"apt-get": "iproute2", "dnf": "iproute", "zypper": "iproute2"},
    "mmdebstrap": {"apt-get": "mmdebstrap", "dnf": "mmdebstrap", "zypper": "mmdebstrap"},
    DEBIAN_KEYRING: dict.fromkeys(INSTALL_COMMANDS, "debian-archive-keyring"),
    "gpg": {"apt-get": "gpg", "dnf": "gnupg2", "zypper": "gpg2"},
    "qemu-system-x86_64": {"apt-get": "qemu-system-x86", "dnf": "qemu-system-x86", "zypper": "qemu-x86"},
    "qemu-img": {"apt-get": "qemu-utils", "dnf": "qemu-img", "zypper": "qemu-tools"},
    "mke2fs": {"apt-get": "e2fsprogs", "dnf": "e2fsprogs", "zypper": "e2fsprogs"},
    "insmod": {"apt-get": "kmod", "dnf": "kmod", "zypper": "kmod"},
    "openssl": {"apt-get": "openssl", "dnf": "openssl", "zypper": "openssl"},
    "npm": {"apt-get": "npm", "dnf": "npm", "zypper": "npm-default"},
    "pip": {"apt-get": "python3-venv", "dnf": "python3-pip", "zypper": "python3-pip"},
    "bindfs": {"apt-get": "bindfs", "dnf": "bindfs", "zypper": "bindfs"},
    "python3": {"apt-get": "python3", "dnf": "python3", "zypper": "python3"},
    **{tier.program: dict.fromkeys(INSTALL_COMMANDS, tier.package) for tier in TIERS.values() if tier.program},
}


def package_manager() -> str | None:
    return next((name for name in INSTALL_COMMANDS if find_program(name)), None)


def is_present(program: str) -> bool:
    return os.path.exists(program) if program.startswith("/") else bool(find_program(program))


class Package(Resource):
    """The package that provides `program`, which is a program's name or a file's path."""

    def __init__(self, program: str) -> None:
        self.program = program
        self.manager = package_manager()
        self.name = PACKAGE_NAMES[program][self.manager or "apt-get"]
        self.key = f"package {self.name}"

    def is_installed(self) -> bool:
        return is_present(self.program)

    def observe(self) -> State | None:
        return self.desired() if self.is_installed() else None

    def desired(self) -> State:
        return {"provides": self.program}

    def removed(self) -> State | None:
        return self.desired()

    def apply(self, before: State | None) -> None:
        cause = f"none of {', '.join(INSTALL_COMMANDS)} was found"
        if self.manager:
            install = (self.manager, *INSTALL_COMMANDS[self.manager], self.name)
            done = run_online(*install)
            if done.returncode and self.manager == "apt-get":
                run_online("apt-get", "update", "-q")
                done = run_online(*install)
            cause = error_output(done)
        if not self.is_installed():
            raise SandboxError(
                f"The package {self.name} (for {self.program}) is missing. Install it and run again. "
                f"Installing it failed: {cause}"
            )

    def remove(self) -> None:
        """Leave it, since other software may have come to depend on it."""
