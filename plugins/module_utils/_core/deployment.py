"""Applies one request to the host, for any number of agents: prepare, prove, switch, start, tidy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._engine.builder import Builder
from .._engine.reconcile import Reconciler
from .._model.errors import SandboxError, failed_result
from .._model.evidence import explain, failures_before_switch, module_result
from .._model.plan import Plan
from .._model.resources import ResourceSpec
from .._model.results import Report
from .._state.instances import reserved_ids, state_files_of
from .._state.manifest import HostManifest, Manifest, agent_names, host_lock, shared_account_id
from .platform import Platform
from .proof.driver import conclude, proving
from .removal import remove_each, remove_shared_if_unused
from .rollout import Rollout
from .service_watch import settle


def apply_request(
    platform: Platform, request: dict[str, Any], builder: Builder, reconciler: Reconciler
) -> dict[str, Any]:
    """Returns the module's result. With `resend` in it, nothing was changed, and the controller must plan again."""
    try:
        result = _apply(platform, request, builder, reconciler)
    except (SandboxError, OSError) as error:
        result = failed_result(error)
    # Removals come first, and stand whatever fails afterwards.
    remaining = [] if reconciler.check_mode else agent_names()
    return {**result, "removed": [name for name in request["absent"] if name not in remaining]}


def _apply(platform: Platform, request: dict[str, Any], builder: Builder, reconciler: Reconciler) -> dict[str, Any]:
    with host_lock(needed=not reconciler.check_mode):
        plans: list[Plan] = request["plans"]
        builder.coming_plans += plans
        if _ids_are_stale(platform, plans, request["shared"]):
            return {"resend": []}
        process_snapshot = platform.process_snapshot([plan["name"] for plan in plans])
        shared = builder.drifted(request["shared"]) if plans else []
        tainted = any(spec["kind"] == "no_drop_ins" for spec in shared)
        rollouts = [Rollout(platform, plan, builder, reconciler, process_snapshot, tainted) for plan in plans]
        needed = shared + [spec for rollout in rollouts for spec in rollout.to_prepare]
        if not reconciler.check_mode and (missing := builder.missing_archives(needed)):
            return {"resend": missing}
        try:
            for state_file in {
                state_file.path: state_file for rollout in rollouts for state_file in state_files_of(rollout.manifest)
            }.values():
                reconciler.ensure(state_file)
            not_removed = remove_each(platform, request["absent"], builder, reconciler)
            if not plans:
                if not_removed:
                    raise SandboxError("\n".join(not_removed))
                remove_shared_if_unused(platform, list(request["absent"]), builder, reconciler)
                return module_result([])
            try:
                _ensure_shared(platform, request["shared"], shared, builder, reconciler)
            except (SandboxError, OSError) as error:
                raise SandboxError(
                    f"No new policy was applied, so an agent that had one stays on its last good policy. {error}"
                ) from None
            reports = _roll_out(
                platform,
                [rollout for rollout in rollouts if rollout.is_due or shared],
                request["shared"],
                builder,
                reconciler,
            )
            _each(rollouts, Rollout.tidy, _note_failure)
        finally:
            builder.manager.reload_if_outdated()
    result = module_result(reports)
    for rollout in rollouts:
        if rollout.name in result["agents"]:
            result["agents"][rollout.name]["in_force"] = rollout.in_force
    halted = [rollout.name for rollout in rollouts if rollout.manifest.is_halted]
    result["notices"] = [
        f"{name} is under an emergency stop, so nothing of it was started. The resume playbook lifts that."
        for name in halted
    ]
    if problems := not_removed + [text for each in rollouts for text in (each.verdict, each.failure) if text]:
        result.update(failed=True, msg="\n".join(problems))
    return result


def _ids_are_stale(platform: Platform, plans: list[Plan], shared: list[ResourceSpec]) -> bool:
    """Whether another deploy, or a package, took an id after the facts were gathered."""
    manifests = {name: Manifest(name) for name in agent_names()}
    reserved = reserved_ids(list(manifests.values()))
    ids = [
        (plan["launch"]["id"], manifests[plan["name"]].account_id if plan["name"] in manifests else None)
        for plan in plans
    ]
    ids.append((shared_account_id(shared), HostManifest().gateway_id))
    return any(
        number and number != recorded and (recorded or number in reserved or platform.is_id_taken(number))
        for number, recorded in ids
    )


def _ensure_shared(
    platform: Platform, specs: list[ResourceSpec], drifted: list[ResourceSpec], builder: Builder, reconciler: Reconciler
) -> None:
    host = HostManifest()
    for spec in drifted:
        # Once the folder for it exists, the record comes before what it records.
        if spec["kind"] not in ("package", "directory") and not reconciler.check_mode:
            host.record(specs)
        reconciler.ensure(builder.build(spec))
    if not reconciler.check_mode:
        host.record(specs)
        if drifted:
            platform.renew_helpers()


def _roll_out(
    platform: Platform, rollouts: list[Rollout], shared: list[ResourceSpec], builder: Builder, reconciler: Reconciler
) -> list[Report]:
    _each(rollouts, Rollout.prepare, Rollout.fall_back)
    if reconciler.check_mode or not rollouts:
        _each(rollouts, Rollout.activate, _note_failure)
        return []
    builder.manager.reload_if_outdated()
    try:
        _prove(platform, rollouts, shared)
    except (SandboxError, OSError) as error:
        for rollout in rollouts:
            if not rollout.failure:
                rollout.fall_back(f"Nothing could be proved: {error}")
    _each(rollouts, Rollout.activate, Rollout.fall_back)
    builder.manager.reload_if_outdated()

    switched = [rollout for rollout in rollouts if not rollout.failure]
    refusals = platform.restart_services([rollout.name for rollout in switched if rollout.restart_cause])
    started = [rollout for rollout in switched if rollout.restart_cause and rollout.name not in refusals]
    boot_seconds = max((rollout.evidence.boot_seconds for rollout in started), default=0)
    crashed = settle(platform, [rollout.name for rollout in started], boot_seconds)
    process_snapshot = platform.process_snapshot([rollout.name for rollout in switched])
    reports = [rollout.evidence.report() for rollout in rollouts if rollout.failure]
    for rollout in switched:
        # A stop may have come meanwhile.
        if rollout.name in refusals and not rollout.manifest.is_halted:
            rollout.evidence.add(
                "service.fence", False, "inspected", f"it is refused at start: {refusals[rollout.name]}"
            )
        reports.append(
            report := conclude(
                platform, rollout.evidence, rollout.manifest, process_snapshot, crashed.get(rollout.name)
            )
        )
        if not report["passed"]:
            rollout.verdict = f"{rollout.name} is on its new policy, but {explain(report['controls'])}"
    return reports


def _prove(platform: Platform, rollouts: list[Rollout], shared: list[ResourceSpec]) -> None:
    with proving(platform, [rollout.plan for rollout in rollouts if not rollout.failure], shared) as prover:

        def prove(rollout: Rollout) -> None:
            prover.prove(rollout.evidence)
            if failed := failures_before_switch(rollout.evidence.report(), bool(rollout.plan["service"])):
                raise SandboxError(f"Its proof failed. {explain(failed)}")

        _each(rollouts, prove, Rollout.fall_back)


def _each(rollouts: list[Rollout], step: Callable[[Rollout], None], on_failure: Callable[[Rollout, str], None]) -> None:
    """One agent's failure leaves the others to go on."""
    for rollout in rollouts:
        if not rollout.failure:
            try:
                step(rollout)
            except (SandboxError, OSError) as error:
                on_failure(rollout, str(error))


def _note_failure(rollout: Rollout, cause: str) -> None:
    rollout.failure = f"{rollout.name}: {cause}"
