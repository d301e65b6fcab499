"""Has a process attempt a list of acts, while the canary site answers them."""

from __future__ import annotations

import json
import os
import select
import subprocess
import time
from collections.abc import Callable

from ...._core.proof.canary_site import Site
from ...._core.proof.check import Act
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.host import HOST

MOST_OUTPUT, MOST_SECONDS = 1 << 22, 120

Refusals = list["str | None"]


def attempt_outside(acts: list[Act], site: Site, number: int, python: str = layout.PYTHON) -> Refusals:
    """In no sandbox, with `number` as the uid and the gid."""
    started = []

    def start(questions: int, answers: int) -> None:
        argv = [python, "-IS", HOST.program, "_acts"]
        started.append(
            subprocess.Popen(
                argv,
                stdin=questions,
                stdout=answers,
                stderr=answers,
                user=number,
                group=number,
                extra_groups=[],
                cwd="/",
                env={},
            )
        )

    try:
        return converse(start, acts, site)
    finally:
        for process in started:
            process.kill()
            process.wait()


def converse(start: Callable[[int, int], None], acts: list[Act], site: Site) -> Refusals:
    (questions, ask), (hear, answers) = os.pipe(), os.pipe()
    with open(hear, "rb", buffering=0) as replies:
        with open(ask, "wb") as asking:
            try:
                start(questions, answers)
            finally:
                os.close(questions)
                os.close(answers)
            asking.write(json.dumps(acts).encode())
        text, deadline = b"", time.monotonic() + MOST_SECONDS
        while len(text) < MOST_OUTPUT and time.monotonic() < deadline:
            ready = select.select([hear, *(listener.fileno() for listener in site.listeners)], [], [], 1)[0]
            for listener in site.listeners:
                if listener.fileno() in ready:
                    site.answer(listener)
            if hear in ready:
                if not (chunk := replies.read(1 << 16)):
                    break
                text += chunk
    return _parse(text, len(acts))


def _parse(text: bytes, count: int) -> Refusals:
    try:
        refusals = json.loads(text.splitlines()[-1])
        if isinstance(refusals, list) and len(refusals) == count:
            return refusals
    except (ValueError, IndexError):
        pass
    raise SandboxError(
        f"the probe gave no result: {text.decode(errors='replace').strip()[-1500:] or 'it was killed, or hung'}"
    )
