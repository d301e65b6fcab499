"""Where an image lies in the store, and what was recorded when it was built."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from .._model import layout
from .._model.errors import SandboxError
from .state_file import read_record

Details = dict[str, Any]

IMAGES, RECORD = f"{layout.STATE}/images", "image.json"
# What a Docker agent's anchor runs in.
EMPTY = {"form": "docker", "source": {"empty": True}}


def folder_of(spec: dict[str, Any]) -> str:
    """A file is known by its digest, wherever it comes from."""
    identity = {key: value for key, value in spec["source"].items() if key != "file"}
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]
    return f"{IMAGES}/{spec['form']}-{digest}"


def details_of(folder: str) -> Details:
    if not (record := read_record(f"{folder}/{RECORD}")):
        raise SandboxError("its image is gone from this host. Deploy again.")
    return dict(record["details"])
