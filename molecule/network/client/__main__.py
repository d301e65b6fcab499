"""A network client for tests, inside a sandbox or outside. Each line of JSON calls a function, and gets its result."""

from __future__ import annotations

import json
import sys

import abuse
import brokered
import streams

ACTIONS = {name: action for module in (abuse, brokered, streams) for name, action in vars(module).items()}

requests = [sys.argv[1:]] if sys.argv[1:] else map(json.loads, sys.stdin)
for name, *arguments in requests:
    print(json.dumps(streams.outcome(ACTIONS[name], *arguments)), flush=True)
