"""A network client that tests steer, inside a sandbox or outside: a line of JSON names an act, and one comes back."""

from __future__ import annotations

import json
import sys

import abuse
import brokered
import streams

ACTS = {name: act for module in (abuse, brokered, streams) for name, act in vars(module).items()}

requests = [sys.argv[1:]] if sys.argv[1:] else map(json.loads, sys.stdin)
for name, *arguments in requests:
    print(json.dumps(streams.outcome(ACTS[name], *arguments)), flush=True)
