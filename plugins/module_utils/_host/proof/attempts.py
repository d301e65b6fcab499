"""Has a list of acts attempted inside a Linux sandbox."""

from __future__ import annotations

from ..launch.guard import Launch
from ..launch.sandbox import Sandbox
from .check import Act
from .conversation import Refusals, converse
from .site import Site


def attempt_inside(sandbox: Sandbox, program: list[str], variables: dict[str, str], acts: list[Act], site: Site, machine: Launch | None) -> Refusals:
    """With none of the policy's variables, which could make Python load a library that the agent wrote."""
    return converse(
        lambda questions, answers: sandbox.release([*program, "_acts"], variables, "/", [questions, answers, answers], machine=machine), acts, site
    )
