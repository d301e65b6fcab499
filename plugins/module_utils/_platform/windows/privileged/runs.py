"""Windows' part of the run sequence in `_broker/run.py`, and the probe, which enters through the same launcher."""

from __future__ import annotations

import time
from contextlib import ExitStack
from functools import partial

from ...._model.audit import RunDetails
from ...._model.errors import SandboxError
from ...._model.plan import Plan, user_policy
from ...._model.results import CheckResult
from ...._model.windows import layout
from ...._model.windows.calls import ProbeCall, RunCall, RunRecord, RunReply, WindowsInstance
from ...._model.windows.launch import windows_launch, windows_sandbox_launch
from ...._state.instances import Instance
from ...._system.windows import messages
from .accounts import restore_logon_denials, sign_in
from .callers import Caller, Person
from .child_process import Child
from .firewall import firewall_error
from .hide_watcher import Source, keeping_hidden, listed_paths
from .instances import InstanceMaker, confinement_drift, launchable, service_instance
from .launcher import Launcher
from .shares import ShareManager, Shares, plan_shares
from .stub_config import probe_config, run_config, working_directory


class Run:
    """A run is confined by its token and its job. Both exist before any process, and are checked before the stub."""

    def __init__(
        self,
        launcher: Launcher,
        manager: ShareManager,
        caller: Caller,
        call: RunCall,
        details: RunDetails,
        plan: Plan,
        cleanup: ExitStack,
    ) -> None:
        self._launcher, self._manager, self._caller = launcher, manager, caller
        self._call, self._details, self._plan, self._cleanup = call, details, plan, cleanup
        self._purpose = "service" if call["verb"] == "service" else "run"
        if windows_sandbox_launch(plan) or (self._purpose == "service" and (caller.person or not plan["service"])):
            raise SandboxError("it cannot be started that way.", "usage")
        self._instance = service_instance(plan)
        self._shares: Shares | None = None
        self._record: RunRecord = {}
        self._hidden: list[Source] = [partial(listed_paths, plan["name"])]
        self._not_revoked: list[str] = []
        self._began = time.time()

    def open_checkout(self) -> None:
        if not self._caller.person:
            raise AssertionError("Only a person's run has a checkout.")
        self._shares = plan_shares(self._plan, self._caller.person, self._call, self._manager.find_matches)

    def instance_maker(self) -> InstanceMaker:
        return InstanceMaker(self._plan)

    def share_checkout(self, instance: Instance) -> None:
        person, shares = self._caller.person, self._shares
        if not person or not shares:
            raise AssertionError("The checkout was not opened.")
        self._instance = launchable(instance)
        specs = shares.specs(self._instance)
        self._not_revoked = self._cleanup.enter_context(self._manager.sharing(self._instance, person, specs))
        self._hidden.append(partial(self._manager.hidden_paths, self._instance, person, specs, shares.matches))
        self._record = {
            "uid": person.uid,
            "person": (person.name, person.uid, person.sids, person.home),
            "people": user_policy(self._plan),
            "launch": {"directory": working_directory(self._plan, self._instance, shares)},
        }

    def start(self) -> None:
        if not windows_launch(self._plan)["firewall_waived"] and (cause := firewall_error()):
            raise SandboxError(f"its egress is not enforced, because {cause}. Fix that, and deploy again.")
        for account in (self._instance.account, layout.GATEWAY_ACCOUNT):
            restore_logon_denials(account)
        if drift := confinement_drift(self._plan, self._instance):
            raise SandboxError(f"{drift}. Fix that, and deploy again.")
        self._sandbox = self._launcher.new_sandbox(self._plan, self._instance, self._purpose, self._cleanup)

    def check_confinement(self) -> list[CheckResult]:
        return self._sandbox.checks

    def connect(self) -> None:
        self._stub = self._launcher.start_stub(self._sandbox, self._record, self._caller, self._cleanup)
        self._why_ended = self._cleanup.enter_context(keeping_hidden(self._hidden, self._stub.kill))

    def admit(self) -> None:
        config = run_config(self._plan, self._instance, self._call, self._shares)
        self._stub.send(messages.encode(messages.CONFIG, config))

    def attend(self) -> Run:
        self._caller.reply(RunReply(notes=self._shares.notes if self._shares else []))
        self._status = self._details["status"] = self._caller.relay_input(self._stub)
        self._refusals = self._sandbox.gateway.recent_refusals()
        return self

    def last_reply(self) -> RunReply:
        """Call this after the cleanup, so that a caller who reads no output cannot keep the run's shares alive."""
        self._stub.await_output()
        notes = self._why_ended + self._not_revoked
        return {"status": self._status, "notes": notes, "refusals": (self._refusals, self._began)}


def probe_inside(launcher: Launcher, manager: ShareManager, caller: Caller, call: ProbeCall) -> RunReply:
    """Run the probe even if the confinement is faulty, so that the proof shows what the fault allows."""
    instance = WindowsInstance(*call["instance"])
    with ExitStack() as cleanup:
        if call["shares"]:
            cleanup.enter_context(manager.sharing(instance, Person("", 0, [], ""), call["shares"]))
        sandbox = launcher.new_sandbox(call["plan"], instance, "probe", cleanup)
        sandbox.gateway.send({"canary": call["canary"]})
        cleanup.callback(sandbox.gateway.send, {"canary": {}})
        stub = launcher.start_stub(sandbox, {}, caller, cleanup)
        stub.send(messages.encode(messages.CONFIG, probe_config(instance, call["variables"])))
        caller.reply({})
        status = caller.relay_input(stub)
    stub.await_output()
    return {"status": status, "checks": sandbox.checks}


def probe_outside(caller: Caller) -> RunReply:
    """Run the probe as the gateway's account, which is an ordinary one with no denials and no filters."""
    with sign_in(layout.GATEWAY_ACCOUNT) as token:
        stub = Child(token, ["_stub"], caller.output, caller.errors)
    stub.send(messages.encode(messages.CONFIG, probe_config(None, {})))
    caller.reply({})
    status = caller.relay_input(stub)
    stub.await_output()
    return {"status": status}
