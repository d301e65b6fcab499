"""What the controller can have a host do, through the module host_program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import emergency_stop
from .._core.comparison import compare
from .._core.deployment import apply_request
from .._core.platform import Platform
from .._core.removal import known_names, remove_agents
from .._engine.module import run_module
from .._engine.reconcile import Reconciler
from .._model.host import HOST_PATHS, SYSTEM
from . import installed_program
from .platforms import load_platform

Fields = dict[str, Any]


def gather_facts(platform: Platform, paths_by_agent: dict[str, list[str]]) -> Fields:
    return {"platform": SYSTEM, **(platform.gather_facts(paths_by_agent) if SYSTEM in HOST_PATHS else {})}


CALLS: dict[str, Callable[[Platform, Fields, Reconciler], Fields]] = {
    "facts": lambda platform, options, _reconciler: {"facts": gather_facts(platform, options["paths"])},
    "apply": lambda platform, options, reconciler: apply_request(
        platform, options["request"], platform.new_builder(options["bundle"], options["secrets"]), reconciler
    ),
    "names": lambda platform, _options, _reconciler: {"names": known_names()},
    "compare": lambda platform, options, _reconciler: compare(options["wanted"], options["salt"], options["program"]),
    "verify": lambda platform, options, _reconciler: installed_program.prove_agents(options["only"]),
    "agent_sandbox_info": lambda platform, options, _reconciler: installed_program.describe_agents(
        options["only"], options["prove"], options["denials"]
    ),
    "remove": lambda platform, options, reconciler: remove_agents(
        platform, options["only"], options["purge"], reconciler
    ),
    "stop": lambda platform, options, reconciler: emergency_stop.stop_agents(
        platform, options["only"], options["reason"], reconciler
    ),
    "resume": lambda platform, options, reconciler: emergency_stop.resume_agents(platform, options["only"], reconciler),
}


def answer(module: Any, name: str, arguments: Fields) -> None:
    run_module(module, lambda reconciler: CALLS[name](load_platform(), arguments, reconciler))
