"""One agent's way from the plan in force to a new one. Each step can be cut short and taken again."""

from __future__ import annotations

import json

from .._engine.builder import Builder
from .._engine.reconcile import Change, Reconciler
from .._model.errors import SandboxError
from .._model.evidence import Evidence
from .._model.plan import Plan
from .._model.resources import ResourceSpec
from .._state.instances import people_resources
from .._state.manifest import Manifest
from .._state.secrets import read_stored
from .._state.service_record import service_error
from .._state.state_file import read_if_sound, write_record
from .._status.inspector import ProcessSnapshot
from .._status.service_health import is_failing
from .platform import Platform
from .revocation import has_lost_its_right, revokes, revokes_from_process


def discard_plans(plans: list[Plan], keep: list[ResourceSpec], builder: Builder, reconciler: Reconciler) -> None:
    """A service goes before its profile: a process whose profile is unloaded runs on unconfined."""
    done = {builder.build(spec).key for spec in keep} if plans else set()
    for stage in ("activate", "prepare"):
        for spec in reversed([spec for plan in plans for spec in plan[stage]]):
            resource = builder.build(spec)
            if resource.key not in done:
                done.add(resource.key)
                reconciler.discard(resource)


def clear_drafts(manifest: Manifest, builder: Builder) -> None:
    """A deploy that was killed may never be repeated, and what it had half made can be a secret or a whole image."""
    if manifest.pending:
        for spec in [spec for plan in manifest.plans for spec in plan["prepare"] + plan["activate"]]:
            builder.build(spec).clear_draft()


class Rollout:
    def __init__(
        self,
        platform: Platform,
        plan: Plan,
        builder: Builder,
        reconciler: Reconciler,
        process_snapshot: ProcessSnapshot,
        tainted: bool = False,
    ) -> None:
        """`tainted` says that whatever runs may have been started under a foreign setting."""
        self.plan, self.name = plan, plan["name"]
        self.manifest = Manifest(self.name)
        self.evidence = Evidence(plan)
        self.failure: str | None = None
        # What failed once the new plan was in force. Unlike `failure`, it lets the old plan be removed.
        self.verdict: str | None = None
        self._tainted = tainted
        self._platform, self._builder, self._reconciler, self._census = platform, builder, reconciler, process_snapshot
        self._old = self.manifest.current
        self.to_prepare = builder.drifted(plan["prepare"] + people_resources(self.name))
        self._to_activate = builder.drifted(plan["activate"])
        self._has_outdated_secret = self._find_outdated_secret()
        self._runs_to_end = self._find_runs_to_end()
        self.restart_cause = self._find_restart_cause()
        self._network_fault = self._platform.network_error(self.name, self._old)
        drift = self.to_prepare or self._to_activate or self.restart_cause or self._runs_to_end or self._network_fault
        self.is_due = bool(self._old != plan or self.manifest.pending or self.manifest.state_file.has_draft or drift)
        # A deploy that changes nothing must not succeed while the agent is known to fail.
        self.is_due = self.is_due or self._is_known_to_fail()

    @property
    def in_force(self) -> str:
        return "new" if self.manifest.current == self.plan else "previous" if self.manifest.current else "none"

    def _is_known_to_fail(self) -> bool:
        if not read_if_sound(self.manifest.proof_path).get("passed"):
            return True
        is_meant_to_run = self.plan["service"] and not self.manifest.is_halted
        return bool(is_meant_to_run and is_failing(self.name, self._census.service(self.name)))

    def _find_outdated_secret(self) -> bool:
        """Return True if runs hold a secret's value that this deploy replaces. Keys are the gateway's alone."""
        if not self._census.runs(self.name):
            return False
        try:
            stored = read_stored(self.name, "secrets")
        except SandboxError:
            return True
        coming = self._builder.secrets_of(self.name, "secrets") or {}
        return any(coming.get(variable, value) != value for variable, value in stored.items())

    def _find_runs_to_end(self) -> list[str]:
        """Others may finish under the plan that they started with."""
        outdated = {plan["generation"] for plan in self.manifest.plans if revokes_from_process(plan, self.plan)}
        return [
            activity.unit
            for activity in self._census.runs(self.name)
            if activity.generation in outdated
            or self._has_outdated_secret
            or has_lost_its_right(self._platform, activity, self.plan)
            or not all(fact.holds for fact in self._platform.check_live_confinement(activity, self.manifest))
        ]

    def _find_restart_cause(self) -> str | None:
        if not self.plan["service"] or self.manifest.is_halted:
            return None
        service = self._census.service(self.name)
        if service.state in ("stopped", "failed"):
            return service.state
        changing = {self._builder.build(spec).key for spec in self.to_prepare + self._to_activate}
        if (
            self._tainted
            or changing & set(self.plan["service"]["depends_on"])
            or service_error(self.plan, service.state)
        ):
            return "outdated"
        return (
            None
            if all(fact.holds for fact in self._platform.check_live_confinement(service, self.manifest))
            else "outside its fence"
        )

    def prepare(self) -> None:
        """Makes what the new plan needs, beside the plan in force."""
        if not self._reconciler.check_mode:
            clear_drafts(self.manifest, self._builder)
            self._builder.manager.outdated |= self.manifest.pending
            self.manifest.pending = True
            if self.plan not in self.manifest.plans:
                self.manifest.others.append(self.plan)
            self.manifest.save()
            if any(self._builder.build(spec).needs_quiet() for spec in self.to_prepare):
                self._stop()
                # On Windows a stop changes what the firewall should be.
                self.to_prepare = self._builder.drifted(self.plan["prepare"] + people_resources(self.name))
                self._to_activate = self._builder.drifted(self.plan["activate"])
        for spec in self.to_prepare:
            self._reconciler.ensure(self._builder.build(spec))
        if self._network_fault:
            self._note(f"network of {self.name}", {"state": self._network_fault}, {"state": "as deployed"})
            if not self._reconciler.check_mode:
                self._platform.reconcile_network(self.name, self._old)

    def activate(self) -> None:
        if self._has_outdated_secret and not self._reconciler.check_mode:
            # First, since a deploy that is cut short after storing the new value cannot tell that it changed.
            self._platform.end_runs(self._runs_to_end)
        for spec in self._to_activate:
            self._reconciler.ensure(self._builder.build(spec))
        if self._old != self.plan:
            self._note(f"policy of {self.name}", self._old and _policy_state(self._old), _policy_state(self.plan))
        if not self._reconciler.check_mode:
            self.manifest.switch_to(self.plan)
            self._platform.reconcile_network(self.name, self.plan)
            # A run may have started under the old plan meanwhile. With no old plan, none could.
            if self._old and (self._old != self.plan or self._has_outdated_secret):
                self._census = self._platform.process_snapshot([self.name])
                self._runs_to_end = sorted({*self._runs_to_end, *self._find_runs_to_end()})
            self._platform.end_runs(
                self._runs_to_end + [spare.unit for spare in self._census.spares(self.name) if self._old != self.plan]
            )
        for unit in self._runs_to_end:
            self._note(unit, {"state": "running"}, None)
        if self.restart_cause:
            self._note(
                f"process of {self._census.service(self.name).unit}",
                {"state": self.restart_cause},
                {"state": "started"},
            )

    def fall_back(self, cause: str) -> None:
        try:
            self._fall_back(cause)
        except (SandboxError, OSError) as error:
            # On a full disk, not even the stop can be recorded.
            self.manifest = Manifest(self.name)
            states = {"new": "is on its new policy", "previous": "stays on its last good policy", "none": "is stopped"}
            self.failure = (
                f"{self.name} {states[self.in_force]}. {cause}{'' if str(error) == cause else f' Then: {error}'}"
            )

    def _fall_back(self, cause: str) -> None:
        """The plan in force stays, unless the new one takes something away from it."""
        if self._reconciler.check_mode:
            self.failure = f"{self.name}: {cause}"
        elif (
            self._old
            and self.manifest.current == self._old
            and not revokes(self._old, self.plan)
            and not self._replaces_secret()
        ):
            self._restore(self._old)
            report = self.evidence.report()
            if self._old == self.plan and any(control["result"] == "broken" for control in report["controls"]):
                # It is the plan in force that failed, so its last good proof no longer stands.
                write_record(self.manifest.proof_path, report)
            self.failure = f"{self.name} stays on its last good policy. {cause}"
        else:
            why = (
                ", because the new policy takes something away"
                if self._old and self.manifest.current == self._old
                else ""
            )
            self._stop()
            write_record(self.manifest.proof_path, self.evidence.report())
            for spec in reversed(self._old["activate"] if self._old else []):
                self._reconciler.discard(self._builder.build(spec))
            self.failure = f"{self.name} is stopped{why}. {cause}"

    def _restore(self, old: Plan) -> None:
        """Undoes what preparing the new plan did to the old one."""
        touched = [spec for spec in self.plan["prepare"] if self._builder.build(spec).reaches_every_plan]
        discard_plans([{"activate": [], "prepare": touched}], old["prepare"], self._builder, self._reconciler)
        for resource in map(self._builder.build, old["prepare"]):
            if resource.reaches_every_plan:
                self._reconciler.ensure(resource)

    def _stop(self) -> None:
        self.manifest.switch_to(None)
        self._platform.stop_everything(self.name)

    def _replaces_secret(self) -> bool:
        """A secret is often replaced because the old one must no longer be used."""
        return any(spec["kind"] == "secrets" and spec in (self._old or {})["activate"] for spec in self._to_activate)

    def tidy(self) -> None:
        """Removes what only earlier plans need, once no run uses them."""
        running = {
            activity.generation for activity in self._census.runs(self.name) if activity.unit not in self._runs_to_end
        }
        others = [plan for plan in self.manifest.plans if plan != self.plan]
        in_use = [plan for plan in others if plan["generation"] in running - {self.plan["generation"]}]
        keep = self.plan["activate"] + [spec for plan in (self.plan, *in_use) for spec in plan["prepare"]]
        discard_plans(others, keep, self._builder, self._reconciler)
        if not self._reconciler.check_mode and (self.manifest.pending or self.manifest.others != in_use):
            self.manifest.others, self.manifest.pending = in_use, False
            self.manifest.save()

    def _note(self, key: str, before: dict[str, str] | None, after: dict[str, str] | None) -> None:
        self._reconciler.changes.append(Change(key, before, after))


def _policy_state(plan: Plan) -> dict[str, str]:
    return {
        "generation": plan["generation"],
        "content": json.dumps(plan["policy"], indent=2, sort_keys=True, ensure_ascii=False) + "\n",
    }
