"""Asks a model why each failed build failed, and keeps the answers in its data folder."""

from __future__ import annotations

import json
import os
import sys
import time
import urllib.request
from pathlib import Path


def ask_model(log: str) -> bytes:
    question = {"role": "user", "content": f"Why did this build fail?\n\n{log[-20000:]}"}
    request = urllib.request.Request(
        os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages",
        json.dumps({"model": os.environ["MODEL"], "max_tokens": 500, "messages": [question]}).encode(),
        # The variable holds a placeholder. The gateway puts the real key in.
        {
            "x-api-key": os.environ["ANTHROPIC_API_KEY"],
            "anthropic-version": "2023-06-01",
            "content-type": "application/json",
        },
    )
    with urllib.request.urlopen(request, timeout=120) as response:
        return response.read()


while True:
    for log in Path(sys.argv[1]).glob("*.failed.log"):
        answer = Path(os.environ["SANDBOX_DATA"], f"{log.stem}.json")
        if not answer.exists():
            answer.write_bytes(ask_model(log.read_text(errors="replace")))
            print(f"explained {log.name}")
    time.sleep(2)
