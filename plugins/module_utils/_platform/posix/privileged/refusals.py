"""Passes the gateway's recent refusals to the caller at a run's end."""

from __future__ import annotations

import contextlib
import os

from ...._model.layout import REFUSALS_BYTES
from ...._model.messages import Reply


def add_refusals(reply: Reply, path: str, since: float) -> None:
    with contextlib.suppress(OSError), open(path, encoding="latin-1") as file:
        # The gateway wrote this, so only the caller's own process parses it. A file's time lags by a clock tick.
        if os.fstat(file.fileno()).st_mtime > since - 0.02:
            reply["refusals"] = file.read(REFUSALS_BYTES), since
