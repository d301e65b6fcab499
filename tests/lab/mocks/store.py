"""The folder that the servers share with the lab: what they saw, where names lead, and the model's script."""

from __future__ import annotations

import json
from pathlib import Path

from .plan import SITE, SITE_V6


class Store:
    def __init__(self, folder):
        self.move_to(folder)

    def move_to(self, folder):
        self.folder = Path(folder)
        self._records = self.folder / "records.jsonl"
        self._zone = self.folder / "zone"
        self._script = self.folder / "script.json"

    def create(self):
        self._zone.mkdir(parents=True)
        self._records.touch()

    def record(self, server, **facts):
        # One appending write, so that threads do not mix their lines.
        with open(self._records, "ab", buffering=0) as records:
            records.write(json.dumps({"server": server, **facts}).encode() + b"\n")

    def position(self):
        return self._records.stat().st_size

    def records(self, server, start=0):
        with open(self._records, "rb") as records:
            records.seek(start)
            finished = records.read().split(b"\n")[:-1]
        return [record for record in map(json.loads, finished) if record["server"] == server]

    def point(self, name, addresses):
        (self._zone / name).write_text(" ".join(addresses))

    def set_script(self, steps):
        self._script.write_text(json.dumps(steps))

    def script(self):
        return json.loads(self._script.read_text()) if self._script.exists() else None

    def resolve(self, name):
        for entry in self._zone.iterdir():
            if entry.name == name.lower().rstrip("."):
                return entry.read_text().split()
        return [SITE, SITE_V6]


# The folder as the servers see it.
STORE = Store("/lab")
