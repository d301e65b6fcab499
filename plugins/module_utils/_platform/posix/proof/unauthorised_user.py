"""Tries to start an agent as somebody who is not listed."""

from __future__ import annotations

import contextlib
import subprocess

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.host import HOST
from ...._state.access import manifest_for
from ...._system.exits import OWN_FAILURE
from ..accounts import find_user
from ..privileged.person import Person, find_person


def nobody() -> int:
    """Its uid, which is also its gid."""
    return user.pw_uid if (user := find_user("nobody")) else 65534


def _try_agents_own_list(evidence: Evidence, stranger: Person) -> None:
    """The socket turns a stranger away before this check, which is what stops the users of other agents."""
    try:
        manifest_for(evidence.plan["name"], stranger)
        outcome = "not refused"
    except SandboxError:
        outcome = "refused"
    evidence.add(
        "people.access", outcome == "refused", "attempted", f"look it up as nobody, who is not listed: {outcome}"
    )


def try_as_unauthorised_user(evidence: Evidence) -> None:
    """Through the real socket, which only knows the plan in force."""
    plan, number = evidence.plan, nobody()
    with contextlib.suppress(SandboxError):
        if find_person(number).is_listed(plan["people"]["users"]):
            evidence.add(
                "people.access", False, "inspected", "users lists nobody, the account that stands for strangers"
            )
            return
        _try_agents_own_list(evidence, find_person(number))
    argv = [layout.PYTHON, "-IS", HOST.program, "exec", plan["name"], "--", "true"]
    done = subprocess.run(
        argv, input=b"", capture_output=True, user=number, group=number, extra_groups=[], cwd="/", env={}, check=False
    )
    said = done.stderr.decode(errors="replace").strip()
    is_refused = done.returncode == OWN_FAILURE and ("may not use" in said or "no account" in said)
    evidence.add(
        "people.access",
        is_refused,
        "attempted",
        f"start it as nobody, who is not listed: {'refused' if is_refused else f'not refused for that ({said})'}",
    )
