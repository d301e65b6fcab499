"""What the controller can have a host do, through the module host_program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._engine.module import run_module
from .._engine.reconcile import Reconciler
from . import halt, inquiry
from .comparison import compare
from .deployment import apply_request
from .platforms import gather_facts
from .removal import known_names, remove_agents
from .resources import Builder

Fields = dict[str, Any]


CALLS: dict[str, Callable[[Fields, Reconciler], Fields]] = {
    "facts": lambda options, _reconciler: {"facts": gather_facts(options["paths"])},
    "apply": lambda options, reconciler: apply_request(options["request"], Builder(options["bundle"], options["secrets"]), reconciler),
    "names": lambda _options, _reconciler: {"names": known_names()},
    "compare": lambda options, _reconciler: compare(options["wanted"], options["salt"], options["program"]),
    "verify": lambda options, _reconciler: inquiry.prove_agents(options["only"]),
    "agent_sandbox_info": lambda options, _reconciler: inquiry.describe_agents(options["only"], options["prove"], options["denials"]),
    "remove": lambda options, reconciler: remove_agents(options["only"], options["purge"], reconciler),
    "stop": lambda options, reconciler: halt.stop_agents(options["only"], options["reason"], reconciler),
    "resume": lambda options, reconciler: halt.resume_agents(options["only"], reconciler),
}


def answer(module: Any, name: str, arguments: Fields) -> None:
    run_module(module, lambda reconciler: CALLS[name](arguments, reconciler))
