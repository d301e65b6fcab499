"""The entry point of every fake program that changes something.

A test makes calls fail by writing a pattern and a message to /run/fake-mac/fail.
"""

from __future__ import annotations

import importlib
import os
import sys

MODULES = {
    "dscl": "directory",
    "dseditgroup": "directory",
    "launchctl": "launchd",
    "pfctl": "pf",
    "sandbox-exec": "seatbelt",
    "log": "seatbelt",
}

if __name__ == "__main__":
    name, argv = os.path.basename(sys.argv[0]), sys.argv[1:]
    if os.path.exists("/run/fake-mac/fail"):
        import re

        with open("/run/fake-mac/fail") as file:
            pattern, message = file.read().splitlines()
        if re.search(pattern, " ".join([name, *argv])):
            sys.exit(message)
    sys.path.insert(0, "/opt")
    sys.exit(getattr(importlib.import_module(f"fake_mac.{MODULES.get(name, 'acls')}"), name.replace("-", "_"))(*argv))
