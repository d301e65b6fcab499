"""Names the administrator behind a deploy, a stop or another act of root's."""

from __future__ import annotations

import contextlib
import getpass
import os


def administrator() -> str:
    with contextlib.suppress(KeyError, OSError):
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return ""
