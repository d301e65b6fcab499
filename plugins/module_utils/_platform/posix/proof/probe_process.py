"""Has a probe process attempt a list of actions, while the canary site answers them."""

from __future__ import annotations

import contextlib
import json
import os
import select
import subprocess
import time
from collections.abc import Callable
from typing import Any

from ...._core.proof.canary_site import Site
from ...._core.proof.check import Action, Refusal, parse_refusals
from ...._model import layout
from ...._model.host import HOST
from ..privileged.accounts import find_user

MOST_OUTPUT, MOST_SECONDS = 1 << 22, 120


def nobody() -> int:
    """Return the uid of the account nobody, which is also its gid."""
    return user.pw_uid if (user := find_user("nobody")) else 65534


def as_account(number: int) -> dict[str, Any]:
    """Return the options that make subprocess start a program with `number` as its uid and its only gid."""
    return {"user": number, "group": number, "extra_groups": [], "cwd": "/", "env": {}}


def attempt_unconfined(site: Site, number: int, actions: list[Action], python: str = layout.PYTHON) -> list[Refusal]:
    def start(stdin: int, output: int) -> None:
        argv = [python, "-IS", HOST.program, "_acts"]
        process = subprocess.Popen(argv, stdin=stdin, stdout=output, stderr=output, **as_account(number))
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)

    with contextlib.ExitStack() as cleanup:
        return run_probe(start, actions, site)


def run_probe(start: Callable[[int, int], None], actions: list[Action], site: Site) -> list[Refusal]:
    """`start` starts the probe with the two descriptors as its input and its output."""
    (its_input, our_output), (our_input, its_output) = os.pipe(), os.pipe()
    with open(our_input, "rb", buffering=0) as reader:
        with open(our_output, "wb") as writer:
            try:
                start(its_input, its_output)
            finally:
                os.close(its_input)
                os.close(its_output)
            writer.write(json.dumps(actions).encode())
        # The site is served here, not by a thread, because this process forks.
        output, deadline = b"", time.monotonic() + MOST_SECONDS
        while len(output) < MOST_OUTPUT and time.monotonic() < deadline:
            ready = select.select([our_input, *(listener.fileno() for listener in site.listeners)], [], [], 1)[0]
            for listener in site.listeners:
                if listener.fileno() in ready:
                    site.answer(listener)
            if our_input in ready:
                if not (chunk := reader.read(1 << 16)):
                    break
                output += chunk
    return parse_refusals(output, len(actions), "it was killed, or hung")
