"""Shows that it has its secret and its grant, and then idles."""

from __future__ import annotations

import os
import signal
from pathlib import Path

Path(os.environ["OUTBOX"], "started").write_text(
    f"The key has {len(os.environ['API_KEY'])} characters.\n", encoding="utf-8"
)
signal.pause()
