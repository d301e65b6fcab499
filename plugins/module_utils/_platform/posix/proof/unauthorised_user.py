"""Tries to start an agent as the account nobody, which its policy does not list."""

from __future__ import annotations

import contextlib
import subprocess

from ...._core.proof.checks import check_unlisted_person
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.host import HOST
from ...._model.plan import user_policy
from ...._system.exits import OWN_FAILURE
from ..privileged.person import find_person
from .probe_process import as_account, nobody


def try_as_unauthorised_user(evidence: Evidence) -> None:
    """This goes through the real socket, which knows only the plan in force."""
    plan, number = evidence.plan, nobody()
    # find_person() fails on a host that has no such account.
    with contextlib.suppress(SandboxError):
        person = find_person(number)
        if person.is_listed(user_policy(plan)["users"]):
            text = "the policy's users include nobody, the account that stands for people who are not listed"
            evidence.add("people.access", False, "inspected", text)
            return
        # The socket turns nobody away before this rule, which is what stops the users of other agents.
        check_unlisted_person(evidence, person, "attempted")
    argv = [layout.PYTHON, "-IS", HOST.program, "exec", plan["name"], "--", "true"]
    done = subprocess.run(argv, input=b"", capture_output=True, check=False, **as_account(number))
    message = done.stderr.decode(errors="replace").strip()
    is_refused = done.returncode == OWN_FAILURE and ("may not use" in message or "no account" in message)
    outcome = "is refused" if is_refused else f"is not refused for that reason ({message or 'it ran'})"
    evidence.add("people.access", is_refused, "attempted", f"a start by nobody, who is not listed, {outcome}")
