"""Starts the probe on Windows, through the helper's own launcher: as the service, and as a made-up person."""

from __future__ import annotations

import contextlib
import json
import ntpath
import threading
import time
from collections.abc import Generator
from functools import partial

from ...._broker.instances import ensure_instance
from ...._core.proof.canary_site import Site
from ...._core.proof.check import CANARY_SECRET, Action, Refusal, Round, parse_refusals
from ...._core.proof.checks import check_unlisted_person
from ...._model.evidence import Evidence
from ...._model.git import GitMount
from ...._model.plan import Plan, user_policy
from ...._model.resources import ResourceSpec
from ...._model.results import CheckResult
from ...._model.windows import sddl
from ...._model.windows.calls import Checkout, Command, ProbeCall, RunCall, RunReply, WindowsInstance
from ...._model.windows.launch import WindowsSandboxLaunch, windows_sandbox_launch
from ...._state.instances import PROBE
from ...._system.user_paths import UserPaths
from ...._system.windows import messages
from ..helper_client import Connection
from ..instructions import shown_instructions
from ..new_matches import Matches
from ..privileged import windows_sandbox
from ..privileged.callers import Person
from ..privileged.instances import InstanceMaker, launchable, service_instance
from ..privileged.shares import plan_shares
from . import canaries
from .checks import all_checks, inspect_host, person_checks, snapshot_checks

MOST_SECONDS = 300


class WindowsProber:
    def __init__(self, _plans: list[Plan], site: Site, cleanup: contextlib.ExitStack) -> None:
        canaries.make_folder(cleanup)
        self._site, self._echo_port = site, canaries.serve(site, cleanup)

    def made_up_person(self, name: str) -> Person:
        return Person(name, 0, [], "")

    def attempt_outside(self, actions: list[Action]) -> list[Refusal]:
        return _run_probe({"verb": "outside"}, actions)[0]

    def early_outside_actions(self) -> list[Action]:
        return []

    def rounds(self, evidence: Evidence) -> Generator[Round, None, None]:
        plan = evidence.plan
        if launch := windows_sandbox_launch(plan):
            _inspect_windows_sandbox(evidence, launch)
            return
        evidence.add_results(inspect_host(plan))
        granted, instance = canaries.make_granted(plan["name"]), service_instance(plan)
        checks = list(all_checks(plan, instance, granted, self._site, self._echo_port))
        yield Round(checks, partial(self._attempt, evidence, instance, []))
        if plan.get("people"):
            instance = launchable(ensure_instance(plan["name"], PROBE, 0, InstanceMaker(plan), is_locked=True))
            home, shares = _make_home(plan, instance)
            checks = list(all_checks(plan, instance, granted, self._site, self._echo_port))
            checks += person_checks(plan, instance, home)
            checks += snapshot_checks(plan, granted)
            yield Round(checks, partial(self._attempt, evidence, instance, shares), is_personal=True)

    def _attempt(
        self, evidence: Evidence, instance: WindowsInstance, shares: list[ResourceSpec], actions: list[Action]
    ) -> list[Refusal]:
        canary = self._site.gateway_settings(evidence.plan)
        call = ProbeCall(plan=evidence.plan, instance=instance, shares=shares, canary=canary, variables=CANARY_SECRET)
        refusals, reply, evidence.boot_seconds = _run_probe({"verb": "probe", "probe": call}, actions)
        evidence.add_results(CheckResult(*fields) for fields in reply["checks"])
        return refusals


def _inspect_windows_sandbox(evidence: Evidence, launch: WindowsSandboxLaunch) -> None:
    """Windows Sandbox needs a desktop to start, so nothing is attempted."""
    error = windows_sandbox.readiness_error(evidence.plan)
    evidence.add("process.launch", not error, "inspected", error or "the feature is enabled")
    for control, claim in launch["claims"].items():
        evidence.add(control, True, "inspected", f"its .wsb file {claim}")
    if evidence.plan["policy"].get("command"):
        evidence.excuse("process.command", "Windows Sandbox needs a desktop, so it is checked only at a run")
    evidence.probed = not error


def _run_probe(command: Command, actions: list[Action]) -> tuple[list[Refusal], RunReply, float]:
    """Return the refusals, the helper's last reply, and the seconds that the probe took to start."""
    output, text = bytearray(), json.dumps(actions).encode()
    began = time.monotonic()
    with Connection(messages.COMMAND, command) as connection:
        # Hanging up ends a probe that hangs.
        timer = threading.Timer(MOST_SECONDS, connection.__exit__)
        timer.start()
        try:
            connection.run_reply(output.extend, output.extend)
            start_seconds = time.monotonic() - began
            # The last chunk is empty, which ends the input.
            starts = range(0, len(text) + messages.CHUNK, messages.CHUNK)
            connection.feed(messages.INPUT + text[start : start + messages.CHUNK] for start in starts)
            reply = connection.run_reply(output.extend, output.extend)
        finally:
            timer.cancel()
    refusals = parse_refusals(bytes(output), len(actions), f"it ended with status {reply['status']}")
    return refusals, reply, start_seconds


def _make_home(plan: Plan, instance: WindowsInstance) -> tuple[str, list[ResourceSpec]]:
    """Make a home that is as closed as a profile. Return it, and the ACL entries that share it as for a real run."""
    files = ["src\\app\\.git\\config", "src\\app\\.git\\own\\config", "src\\other\\file", "notes"]
    files += ["skill\\SKILL.md", "skill\\token.json"]
    home = canaries.make_files(f"{plan['name']}.home", files, sddl.private())
    root = f"{home}\\src\\app"
    # Not Full Control, with which the checkout would be writable without having been shared.
    canaries.open_to_all(ntpath.dirname(root), sddl.PASS | sddl.ADD_FOLDER | sddl.REPLACING)
    people = user_policy(plan).copy()
    people.update({"workspaces": ["~/src"], "personal": ["~/notes"], "hide": [], "patterns": []})
    people["instructions"] = ["~/skill"] if people.get("instructions") else []
    mounts = [GitMount(f"{root}\\.git\\own", f"{root}\\.git", True)] if people["git"] == "private" else []
    checkout = Checkout(root=root, directory=root, git_dir="", git_config=[], mounts=mounts, hidden=[], tracked=[])
    instructions = shown_instructions(UserPaths(plan["name"], people, home), [], [])
    call = RunCall(
        verb="exec", agent=plan["name"], argv=[], search_path="", checkout=checkout, instructions=instructions
    )
    return home, plan_shares({**plan, "people": people}, Person("", 0, [], home), call, Matches).specs(instance)


def try_as_unauthorised_user(evidence: Evidence) -> None:
    """No such person can be signed in, so only the helper's rule is asked."""
    check_unlisted_person(evidence, Person("somebody who is not listed", 0, [sddl.NOBODY], ""), "inspected")
