"""What the controller can have a host do, through the module host_program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._engine.module import run_module
from .._engine.reconcile import Reconciler
from .platforms import gather_facts

Fields = dict[str, Any]


def _facts(arguments: Fields, _reconciler: Reconciler) -> Fields:
    return {"facts": gather_facts(arguments["paths"])}


def _apply(arguments: Fields, reconciler: Reconciler) -> Fields:
    # Not before: the facts must also come from a host that cannot run the engine, so that it is refused by name.
    from .deployment import apply_request
    from .resources import Builder

    return apply_request(arguments["request"], Builder(arguments["bundle"], arguments["secrets"]), reconciler)


CALLS: dict[str, Callable[[Fields, Reconciler], Fields]] = {"facts": _facts, "apply": _apply}


def answer(module: Any, name: str, arguments: Fields) -> None:
    run_module(module, lambda reconciler: CALLS[name](arguments, reconciler))
