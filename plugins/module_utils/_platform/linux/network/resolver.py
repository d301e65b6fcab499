"""Finds what a gateway must see to resolve names as its host does, and compares what the two see.

No name is looked up for this, so it works alike on a host that is offline or behind a proxy.
"""

from __future__ import annotations

import os
import stat
import zlib

from ...._model.facts import ResolverFacts
from ...._model.plan import KEYS_THAT_RESOLVE, Plan
from ...._system.trusted_paths import MAX_LINKS

RESOLV_CONF = "/etc/resolv.conf"
FILES = (RESOLV_CONF, "/etc/nsswitch.conf", "/etc/hosts")


def describe() -> ResolverFacts:
    targets = [target for path in FILES for target in _link_targets(path)]
    return {
        "links": {target: _what_to_mount(target) for target in targets},
        "is_private": os.path.exists(RESOLV_CONF) and not os.stat(RESOLV_CONF).st_mode & stat.S_IROTH,
    }


def _link_targets(path: str) -> list[str]:
    """Return each place that the link leads through. A gateway lacks links such as /var/run, so those stay as spelt."""
    targets: list[str] = []
    here = path
    while os.path.islink(here) and len(targets) < MAX_LINKS:
        here = os.path.normpath(os.path.join(os.path.dirname(here), os.readlink(here)))
        targets.append(here)
    return [*targets, os.path.realpath(path)] if targets else []


def _what_to_mount(target: str) -> str:
    """Prefer the folder, in which a replaced file shows at once. But /run, or WSL's /mnt/wsl, has others' sockets."""
    folder = os.path.dirname(target)
    if os.path.dirname(os.path.realpath(folder)) == "/":
        return target
    try:
        found = os.stat(folder)
    except OSError:
        return folder
    return target if found.st_uid or found.st_mode & 0o022 else folder


def is_needed_by(plan: Plan) -> bool:
    return any(plan["network"].get(key.rpartition(".")[2]) for key in KEYS_THAT_RESOLVE)


def read_settings() -> bytes:
    """Return resolv.conf as this process reads it. To the resolver, an unreadable file is an empty one."""
    try:
        with open(RESOLV_CONF, "rb") as file:
            return file.read()
    except OSError:
        return b""


def settings_digest() -> str:
    """Only root writes the file, so a checksum is enough. A hash would load OpenSSL into every gateway."""
    return f"{zlib.crc32(read_settings()):08x}"
