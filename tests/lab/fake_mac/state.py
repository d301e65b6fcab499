"""What the fakes remember."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os

UNTIL_REBOOT, LASTING = "/run/fake-mac", "/opt/fake_mac"


@contextlib.contextmanager
def stored(path, default):
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o644), "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        state = json.loads(file.read() or json.dumps(default))
        yield state
        file.seek(0)
        file.truncate()
        json.dump(state, file)


def publish(folder, answers):
    """Store the output of a read-only command. A shell script prints it, since starting Python would slow the tests."""
    os.makedirs(folder, exist_ok=True)
    for name, text in answers.items():
        with open(f"{folder}/.new", "w") as file:
            file.write(text)
        os.rename(f"{folder}/.new", f"{folder}/{name}")
    for name in set(os.listdir(folder)) - set(answers):
        os.unlink(f"{folder}/{name}")
