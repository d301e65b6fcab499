"""The checks that an agent's command can be found inside its sandbox."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model import layout
from ..._model.paths import is_within
from ..._model.plan import Plan
from .check import Check

CHECKED_AT_THE_RUN = "It may come from a person's home or checkout, so it is checked only at their run"


def command_checks(
    plan: Plan,
    program: str,
    directory: str,
    search_path: str,
    has_shebangs: bool = True,
) -> Iterator[Check]:
    """`program`, `directory` and `search_path` are as the sandbox sees them."""
    typed, where = plan["launch"]["command"][0], (program, directory, search_path)
    # Root starts a service, so no person's home can supply its command.
    has_people = bool(plan.get("people")) and not plan["service"]
    on_own_path = has_people and any(_is_personal(folder, plan) for folder in plan["policy"]["path"])
    is_path = "/" in typed or "\\" in typed
    is_own = (has_people and _is_personal(typed, plan)) if is_path else on_own_path

    act, excuse = ("find_program", *where), CHECKED_AT_THE_RUN if is_own else None
    yield Check("process.command", f"find the command {typed}", act, must_work=True, excuse=excuse)
    if has_shebangs:
        act, excuse = ("find_interpreter", *where), CHECKED_AT_THE_RUN if on_own_path else None
        yield Check("process.command", "find its interpreter, if it is a script", act, must_work=True, excuse=excuse)


def _is_personal(path: str, plan: Plan) -> bool:
    """Return True if what lies at `path` depends on who runs the agent."""
    people, path = plan["people"], path.replace("\\", "/")
    if is_within(path, "~") or is_within(path, layout.INSIDE_HOME):
        return True
    if not path.startswith("/") and path[1:2] != ":":
        # A person's run starts in their checkout.
        return bool(people["workspaces"])
    return any(f"{shown[1:]}/" in f"{path}/" for shown in people["personal"])
