"""Writes the script that prepares a real Windows host for the coding agents: python -m tests.lab.windows.real_host FILE

The host needs Git for Windows and Node 24.16 or later on the machine's PATH, and the full Python that
WINDOWS_FULL_PYTHON names.
"""

from __future__ import annotations

import base64
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from ..real_machines import packages, write_bundle

PERSON, MODEL_FOLDER = "alice", "C:\\Program Files\\scripted-model"


def script_text(password, python):
    with tempfile.TemporaryDirectory() as folder:
        write_bundle(bundle := Path(folder, "bundle"))
        archive = Path(shutil.make_archive(str(bundle), "zip", bundle)).read_bytes()
    given = {
        "person": PERSON,
        "password": password,
        "python": python,
        "model": MODEL_FOLDER,
        "npm": packages("npm", "windows"),
        "pip": packages("pip", "windows"),
        "bundle": base64.b64encode(archive).decode(),
    }
    encoded = base64.b64encode(json.dumps(given).encode()).decode()
    first = f"$given = ConvertFrom-Json ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{encoded}')))\n"
    return first + Path(__file__).with_name("real_host.ps1").read_text()


if __name__ == "__main__":
    text = script_text(os.environ["WINDOWS_PASSWORD"], os.environ["WINDOWS_FULL_PYTHON"])
    with open(os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="ascii") as file:
        file.write(text)
