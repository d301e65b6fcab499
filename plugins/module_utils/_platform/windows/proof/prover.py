"""Starts the probe on Windows, through the helper's own launcher: as the service, and as a made-up person."""

from __future__ import annotations

import contextlib
import json
import ntpath
import threading
import time
from collections.abc import Generator
from functools import partial
from typing import Any

from ...._core.proof.canary_site import Site
from ...._core.proof.check import CANARY_SECRET, Action, Refusal, Round, parse_refusals
from ...._core.proof.checks import check_unlisted_person
from ...._model.evidence import Evidence
from ...._model.plan import Plan, user_policy, windows_sandbox_launch
from ...._model.resources import ResourceSpec
from ...._model.results import CheckResult
from ...._model.windows import sddl
from ...._state.instances import PROBE
from ...._system.windows import messages
from ..helper_client import Call
from ..privileged import windows_sandbox
from ..privileged.people import Person, WindowsInstance, person_instance, service_instance
from ..privileged.shares import plan_shares
from . import canaries
from .checks import all_checks, inspect_host, person_checks

MOST_SECONDS = 300


class WindowsProber:
    def __init__(self, _plans: list[Plan], site: Site, cleanup: contextlib.ExitStack) -> None:
        canaries.make_folder(cleanup)
        self._site, self._echo_port = site, canaries.serve(site, cleanup)

    def attempt_outside(self, actions: list[Action]) -> list[Refusal]:
        return _run_probe("outside", actions)[0]

    def early_outside_actions(self) -> list[Action]:
        return []

    def rounds(self, evidence: Evidence) -> Generator[Round, None, None]:
        plan = evidence.plan
        if windows_sandbox_launch(plan):
            windows_sandbox.inspect(evidence)
            return
        evidence.add_results(inspect_host(plan))
        granted, instance = canaries.make_granted(plan["name"]), service_instance(plan)
        checks = list(all_checks(plan, instance, granted, self._site, self._echo_port))
        yield Round(checks, partial(self._attempt, evidence, instance, []))
        if plan.get("people"):
            instance = person_instance(plan, PROBE, 0, is_locked=True)
            home, shares = _make_home(plan, instance)
            checks = [
                *all_checks(plan, instance, granted, self._site, self._echo_port),
                *person_checks(plan, instance, home),
            ]
            yield Round(checks, partial(self._attempt, evidence, instance, shares))

    def _attempt(
        self, evidence: Evidence, instance: WindowsInstance, shares: list[ResourceSpec], actions: list[Action]
    ) -> list[Refusal]:
        request = {"plan": evidence.plan, "seat": instance, "lent": shares, "canary": self._site.gateway_settings()}
        refusals, answer, evidence.boot_seconds = _run_probe("probe", actions, **request, variables=CANARY_SECRET)
        evidence.add_results(CheckResult(*fields) for fields in answer["facts"])
        return refusals


def _run_probe(verb: str, actions: list[Action], **request: object) -> tuple[list[Refusal], dict[str, Any], float]:
    """Return the refusals, the helper's last answer, and the seconds that the probe took to start."""
    output, text = bytearray(), json.dumps(actions).encode()
    began = time.monotonic()
    with Call(verb, **request) as call:
        # Hanging up ends a probe that hangs.
        timer = threading.Timer(MOST_SECONDS, call.__exit__)
        timer.start()
        try:
            call.answer(output.extend, output.extend)
            start_seconds = time.monotonic() - began
            # The last chunk is empty, which ends the input.
            starts = range(0, len(text) + messages.CHUNK, messages.CHUNK)
            call.feed(messages.INPUT + text[start : start + messages.CHUNK] for start in starts)
            answer = call.answer(output.extend, output.extend)
        finally:
            timer.cancel()
    return (
        parse_refusals(bytes(output), len(actions), f"it ended with status {answer['status']}"),
        answer,
        start_seconds,
    )


def _make_home(plan: Plan, instance: WindowsInstance) -> tuple[str, list[ResourceSpec]]:
    """Make a home that is as closed as a profile. Return it, and the ACL entries that share it as for a real run."""
    files = ["src\\app\\.git\\config", "src\\app\\.git\\own\\config", "src\\other\\file", "notes"]
    home = canaries.make_files(f"{plan['name']}.home", files, sddl.private())
    root = f"{home}\\src\\app"
    # Not Full Control, with which the checkout would be writable without having been shared.
    canaries.open_to_all(ntpath.dirname(root), sddl.PASS | sddl.ADD_FOLDER | sddl.REPLACING)
    people = user_policy(plan).copy()
    people.update({"workspaces": ["~/src"], "personal": ["~/notes"], "hide": [], "patterns": []})
    mounts = [[f"{root}\\.git\\own", f"{root}\\.git", True]] if people["git"] == "private" else []
    checkout = {"root": root, "hidden": [], "mounts": mounts}
    return home, plan_shares({**plan, "people": people}, Person("", 0, [], home), instance, checkout, "").specs


def try_as_unauthorised_user(evidence: Evidence) -> None:
    """No such person can be signed in, so only the helper's rule is asked."""
    check_unlisted_person(evidence, Person("somebody who is not listed", 0, ["S-1-0-0"], ""), "inspected")


proving = WindowsProber
