"""What a gateway is shown of the host, so that it can follow a resolv.conf that is a link."""

from __future__ import annotations

import re

from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.layout import SYSTEM_FOLDERS
from ....module_utils._model.paths import inside_any
from .gateway_profile import RESOLVER_FOLDERS


def is_plain(path: str) -> bool:
    """Return True if the path needs no escaping in a unit or a profile."""
    return bool(re.fullmatch(r"/[\w./+-]+", path, re.ASCII))


def mounted_paths(facts: LinuxFacts) -> str:
    """Return the value of BindReadOnlyPaths=."""
    visible = ("/etc", *SYSTEM_FOLDERS, *RESOLVER_FOLDERS)
    others = {path for path in facts["resolver"]["links"].values() if is_plain(path) and not inside_any(path, visible)}
    return " ".join(("/etc", *(f"-{path}" for path in (*RESOLVER_FOLDERS, *sorted(others)))))


def profile_rules(facts: LinuxFacts) -> list[str]:
    targets = filter(is_plain, sorted(facts["resolver"]["links"]))
    return [f"{target} r" for target in targets if not inside_any(target, RESOLVER_FOLDERS)]
