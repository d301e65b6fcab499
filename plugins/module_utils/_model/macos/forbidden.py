"""The grants that would defeat a sandbox on a Mac, beside those that would anywhere."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .. import forbidden
from ..paths import is_within

# In lower case, as the usual file system ignores it.
NEVER_GRANTED = {
    "/system/volumes": "a second way to every file",
    "/library/keychains": "the Mac's keys",
    "/var/db": "the Mac's accounts and logs",
    "/var/folders": "people's temporary files and sockets",
}
NEVER_WRITTEN = ("/applications", "/library", "/system", "/opt/homebrew", "/opt/local", "/var/at", "/var/root")
HOME_LIBRARY = re.compile(r"/users/[^/]+/library(/|$)")


def danger(path: str, mode: str, controller_paths: Iterable[str] = ()) -> str | None:
    if problem := forbidden.danger(path, mode, controller_paths):
        return problem
    plain = re.sub(r"^/private(?=/|$)", "", path.casefold()) or "/"
    if mode == "hide":
        return None
    for folder, content in NEVER_GRANTED.items():
        if is_within(plain, folder) or is_within(folder, plain):
            return f"would expose {folder}: {content}. Grant only the folders that the agent needs"
    is_system = any(is_within(plain, each) or is_within(each, plain) for each in NEVER_WRITTEN)
    if mode == "write" and (is_system or plain == "/users" or HOME_LIBRARY.match(plain)):
        remedy = "Grant it in files.read, or use a folder under /Users/Shared"
        return f"would let the agent change what the Mac or a person runs. {remedy}"
    return forbidden.danger(plain, mode)
