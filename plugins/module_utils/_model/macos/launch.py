"""The launch spec of a plan for macOS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypedDict, cast

from ..launch import PosixLaunch
from ..plan import Plan


class SeatbeltProfile(TypedDict):
    path: str
    content: str
    rules: Sequence[Sequence[Any]]  # Pairs of a kind and its value, from which `content` is rendered.


class MacLaunch(PosixLaunch):
    python: str
    profile: SeatbeltProfile
    system_rules: Sequence[Sequence[Any]]
    filtered: bool  # Whether pf guards the account's network.
    fixed: list[str]  # Rights that cannot be taken from a running process.
    processes: int | None
    code: str | None
    texts: dict[str, str]  # The contents of files.config, by path.


def mac_launch(plan: Plan) -> MacLaunch:
    return cast(MacLaunch, plan["launch"])
