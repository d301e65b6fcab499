"""Moves one agent from the plan in force to a new one. Every step can be interrupted and repeated."""

from __future__ import annotations

import json

from .._engine.reconcile import Change
from .._model.errors import SandboxError, code_of
from .._model.evidence import Evidence
from .._model.network.certificates import is_store
from .._model.plan import Plan
from .._state.instances import people_resources
from .._state.manifest import Manifest
from .._state.secrets import read_stored
from .._state.service_record import service_error
from .._state.state_file import write_record
from .._status.inspector import Activity, ProcessSnapshot
from .._status.service_health import is_failing
from .editor import HostEditor
from .login_moves import LoginMoves
from .revocation import is_no_longer_allowed, revokes, revokes_from_process

OUTCOMES = {"new": "is on its new policy", "previous": "stays on its last good policy", "none": "is stopped"}


class Rollout:
    def __init__(self, editor: HostEditor, plan: Plan, snapshot: ProcessSnapshot, had_drop_ins: bool) -> None:
        """`had_drop_ins` says that a running service may have been started with somebody else's systemd settings."""
        self.plan, self.name = plan, plan["name"]
        self.manifest = Manifest(self.name)
        self.evidence = Evidence(plan)
        self.error: SandboxError | None = None
        # An error that came once the new plan was in force. Unlike `error`, it lets the old plan be removed.
        self.late_error: SandboxError | None = None
        self.notices: list[str] = []
        self._editor, self._platform, self._builder = editor, editor.platform, editor.builder
        self._snapshot = snapshot
        self._old = self.manifest.current
        self._login_moves = LoginMoves(editor, self.manifest, plan)
        self._find_drift()
        self._has_outdated_secret = self._find_outdated_secret()
        self.runs_to_end = self._find_runs_to_end()
        self.restart_cause = self._find_restart_cause(had_drop_ins)
        self._network_error = self._platform.network_error(self.name, self._old)
        drift = self.to_prepare or self.to_activate or self.restart_cause or self.runs_to_end or self._network_error
        is_unfinished = self.manifest.pending or self.manifest.state_file.has_partial_write
        # A deploy that changes nothing must not succeed while the agent is known to fail.
        self.is_due = bool(self._old != plan or drift or is_unfinished or self._is_known_to_fail())

    @property
    def in_force(self) -> str:
        if not self.manifest.current:
            return "none"
        return "new" if self.manifest.current == self.plan else "previous"

    def _find_drift(self) -> None:
        self.to_prepare = self._builder.drifted(self.plan["prepare"] + people_resources(self.name))
        self.to_activate = self._builder.drifted(self.plan["activate"])

    def _is_confined(self, activity: Activity) -> bool:
        return all(result.holds for result in self._platform.check_live_confinement(activity, self.manifest))

    def _is_known_to_fail(self) -> bool:
        proof = self.manifest.read_proof()
        if not proof or not proof["passed"]:
            return True
        is_meant_to_run = self.plan["service"] and not self.manifest.is_halted
        return bool(is_meant_to_run and is_failing(self.name, self._snapshot.service(self.name)))

    def _find_outdated_secret(self) -> bool:
        """Return True if runs hold a secret's value that this deploy replaces. No run holds a brokered key."""
        if not self._snapshot.runs(self.name):
            return False
        try:
            return bool(self.replaced_values("secrets"))
        except SandboxError:
            return True

    def replaced_values(self, store: str) -> list[str]:
        """Return the names in a store of secrets that stay, and get another value."""
        coming = self._builder.secrets_of(self.name, store) or {}
        return [name for name, value in read_stored(self.name, store).items() if coming.get(name, value) != value]

    def _find_runs_to_end(self) -> list[str]:
        """Return the runs that must end now. The others may finish under the plan that they started with."""
        outdated = {plan["generation"] for plan in self.manifest.plans if revokes_from_process(plan, self.plan)}
        return [
            activity.unit
            for activity in self._snapshot.runs(self.name)
            if activity.generation in outdated
            or self._has_outdated_secret
            or is_no_longer_allowed(self._platform, activity, self.plan)
            or not self._is_confined(activity)
        ]

    def _find_restart_cause(self, had_drop_ins: bool) -> str | None:
        if not self.plan["service"] or self.manifest.is_halted:
            return None
        service = self._snapshot.service(self.name)
        if service.state in ("stopped", "failed"):
            return service.state
        changing = {self._builder.build(spec).key for spec in self.to_prepare + self.to_activate}
        if (
            had_drop_ins
            or self._login_moves.due
            or changing & set(self.plan["service"]["depends_on"])
            or service_error(self.plan, service.state)
        ):
            return "outdated"
        return None if self._is_confined(service) else "not confined"

    def prepare(self) -> None:
        """Make what the new plan needs, beside the plan in force."""
        if not self._editor.check_mode:
            self._editor.remove_partial_files(self.manifest)
            self._builder.manager.outdated |= self.manifest.pending
            self.manifest.pending = True
            if self.plan not in self.manifest.plans:
                self.manifest.others.append(self.plan)
            self.manifest.save()
            # A tool that runs has its real tokens in memory, and would write them back at its next refresh.
            if self._login_moves.due or any(
                self._builder.build(spec).needs_agent_stopped() for spec in self.to_prepare
            ):
                self._stop()
                # On Windows a stop changes what the firewall should be.
                self._find_drift()
        for spec in self.to_prepare:
            self._editor.ensure(spec)
            if self._editor.check_mode and (notice := self._builder.build(spec).forecast()):
                self.notices.append(notice)
        if self._network_error:
            self._record_change(f"network of {self.name}", {"state": self._network_error}, {"state": "as deployed"})
            if not self._editor.check_mode:
                self._platform.reconcile_network(self.name, self._old)

    def activate(self) -> None:
        """Put the new plan in force, and end the runs that may not go on under it."""
        if self._has_outdated_secret and not self._editor.check_mode:
            # First, since a deploy that is cut short after storing the new value cannot tell that it changed.
            self._platform.end_runs(self.runs_to_end)
        self.notices += self._login_moves.carry_out()
        for spec in self.to_activate:
            self._editor.ensure(spec)
        is_new = self._old != self.plan
        if is_new:
            before = _policy_state(self._old) if self._old else None
            self._record_change(f"policy of {self.name}", before, _policy_state(self.plan))
        if not self._editor.check_mode:
            self.manifest.switch_to(self.plan)
            self._platform.reconcile_network(self.name, self.plan)
            # A run may have started under the old plan meanwhile. Without an old plan, none could.
            if self._old and (is_new or self._has_outdated_secret):
                self._snapshot = self._platform.process_snapshot([self.name])
                self.runs_to_end = sorted({*self.runs_to_end, *self._find_runs_to_end()})
            prewarmed = self._snapshot.prewarmed(self.name) if is_new else []
            self._platform.end_runs(self.runs_to_end + [sandbox.unit for sandbox in prewarmed])
        for unit in self.runs_to_end:
            self._record_change(unit, {"state": "running"}, None)
        if self.restart_cause:
            unit = self._snapshot.service(self.name).unit
            self._record_change(f"process of {unit}", {"state": self.restart_cause}, {"state": "started"})

    def fail(self, cause: Exception) -> None:
        self.error = SandboxError(f"{self.name}: {cause}", code_of(cause))

    def fall_back(self, cause: Exception) -> None:
        """Keep the plan in force, or stop the agent if the new plan was meant to take something away."""
        if self._editor.check_mode:
            self.fail(cause)
            return
        try:
            message = f"{self.name} {self._keep_old_plan_or_stop()}. {cause}"
        except (SandboxError, OSError) as error:
            # On a full disk, not even the stop can be recorded.
            self.manifest = Manifest(self.name)
            message = f"{self.name} {OUTCOMES[self.in_force]}. {cause}"
            if str(error) != str(cause):
                message += f" Then: {error}"
        self.error = SandboxError(message, code_of(cause))

    def _keep_old_plan_or_stop(self) -> str:
        """Return the words for what became of the agent."""
        old, report = self._old, self.evidence.report()
        is_in_force = old is not None and self.manifest.current == old
        if old and is_in_force and not revokes(old, self.plan) and not self._replaces_secret(old):
            self._restore(old)
            if old == self.plan and any(control["result"] == "broken" for control in report["controls"]):
                # The plan in force is the one that failed, so its last good proof no longer stands.
                write_record(self.manifest.proof_path, report)
            return OUTCOMES["previous"]
        self._stop()
        write_record(self.manifest.proof_path, report)
        self._editor.discard_all(old["activate"] if old else [], keep=[])
        return "is stopped, because the new policy takes something away" if is_in_force else OUTCOMES["none"]

    def _restore(self, old: Plan) -> None:
        """Undo what preparing the new plan did to the old one."""
        touched = [spec for spec in self.plan["prepare"] if self._builder.build(spec).affects_all_plans]
        self._editor.discard_all(touched, keep=old["prepare"])
        for spec in old["prepare"]:
            if self._builder.build(spec).affects_all_plans:
                self._editor.ensure(spec)

    def _stop(self) -> None:
        self.manifest.switch_to(None)
        self._platform.stop_everything(self.name)

    def _replaces_secret(self, old: Plan) -> bool:
        # A secret is often replaced because the old one must no longer be used.
        return any(spec["kind"] == "secrets" and spec in old["activate"] for spec in self.to_activate)

    def clean_up(self) -> None:
        """Remove what only earlier plans need, once no run uses them."""
        runs = self._snapshot.runs(self.name)
        running = {run.generation for run in runs if run.unit not in self.runs_to_end}
        others = [plan for plan in self.manifest.plans if plan != self.plan]
        in_use = [plan for plan in others if plan["generation"] in running - {self.plan["generation"]}]
        # The gateway is on the new plan whatever runs remain, so no run needs an old certificate's key.
        still_used = [spec for plan in in_use for spec in plan["prepare"] if not is_store(spec)]
        keep = self.plan["activate"] + self.plan["prepare"] + still_used
        self._editor.discard_plans(others, keep)
        if not self._editor.check_mode and (self.manifest.pending or self.manifest.others != in_use):
            self.manifest.others, self.manifest.pending = in_use, False
            self.manifest.save()

    def _record_change(self, key: str, before: dict[str, str] | None, after: dict[str, str] | None) -> None:
        self._editor.reconciler.changes.append(Change(key, before, after))


def _policy_state(plan: Plan) -> dict[str, str]:
    content = json.dumps(plan["policy"], indent=2, sort_keys=True, ensure_ascii=False)
    return {"generation": plan["generation"], "content": f"{content}\n"}
