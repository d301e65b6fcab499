"""Applies one deploy request to the host, for any number of agents: prepare, prove, switch, start, clean up."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._model.audit_masking import masked_settings
from .._model.errors import SandboxError, failed_result
from .._model.evidence import Evidence, explain, failures_before_switch, module_result
from .._model.network.certificates import is_store
from .._model.network.personal_keys import set_command, source_of
from .._model.plan import DeployRequest, Plan
from .._model.resources import ResourceSpec
from .._model.results import ControlResult, Report
from .._state.audit import LONGEST_REASON, policy_hash, record_events
from .._state.instances import reserved_ids, state_files_of
from .._state.manifest import HostManifest, Manifest, agent_names, host_lock, shared_account_id
from .._state.stores import Stores
from .administrator import administrator
from .departures import erase_departed
from .editor import HostEditor
from .overview import overview
from .platform import Platform
from .proof.driver import conclude, proving
from .removal import remove_each, remove_shared_if_unused
from .rollout import Rollout
from .service_watch import watch_services


def apply_request(editor: HostEditor, request: DeployRequest) -> dict[str, Any]:
    """Return the module's result. If it has `resend`, nothing was changed and the controller must plan again."""
    intent: list[str] = []
    try:
        with host_lock(needed=not editor.check_mode):
            result = _apply(editor, request, intent)
    except (SandboxError, OSError) as error:
        result = failed_result(error)
    # Removals come first, so they stand whatever fails afterwards.
    remaining = [] if editor.check_mode else agent_names()
    return {**result, "overview": intent, "removed": [name for name in request["absent"] if name not in remaining]}


def _apply(editor: HostEditor, request: DeployRequest, intent: list[str]) -> dict[str, Any]:
    """Before the first change, `intent` gets the overview of what is to change."""
    plans, builder = request["plans"], editor.builder
    builder.coming_plans += plans
    if _has_stale_ids(editor.platform, request):
        return {"resend": []}
    snapshot = editor.platform.process_snapshot([plan["name"] for plan in plans])
    shared_drift = builder.drifted(request["shared"]) if plans else []
    had_drop_ins = any(spec["kind"] == "no_drop_ins" for spec in shared_drift)
    rollouts = [Rollout(editor, plan, snapshot, had_drop_ins) for plan in plans]
    needed = shared_drift + [spec for rollout in rollouts for spec in rollout.to_prepare]
    if not editor.check_mode and (missing := builder.missing_archives(needed)):
        return {"resend": missing}
    # Another deploy has removed a certificate that this one meant to keep.
    if any(is_store(spec) and not builder.secrets_of(spec["agent"], spec["store"]) for spec in needed):
        return {"resend": []}
    for spec in needed + [spec for rollout in rollouts for spec in rollout.to_activate]:
        builder.build(spec).check_possible()
    intent += overview(rollouts, request["absent"], shared_drift, snapshot)
    try:
        state_files = {file.path: file for rollout in rollouts for file in state_files_of(rollout.manifest)}
        for file in state_files.values():
            editor.reconciler.ensure(file)
        removal_errors = remove_each(editor, request["absent"])
        if not plans:
            if removal_errors:
                raise SandboxError("\n".join(removal_errors))
            remove_shared_if_unused(editor, list(request["absent"]))
            return module_result([])
        _ensure_shared(editor, request["shared"], shared_drift)
        due = [rollout for rollout in rollouts if rollout.is_due or shared_drift]
        is_upgrade = any(spec["kind"] == "program" for spec in shared_drift)
        reports = _roll_out(editor, due, request["shared"], is_upgrade)
        if not editor.check_mode:
            record_events("deploy", {rollout.name: _for_audit(rollout) for rollout in due})
        _for_each(rollouts, Rollout.clean_up, Rollout.fail)
        # Also where nothing else has changed, since a person may have left a group.
        _for_each(rollouts, lambda each: each.notices.extend(erase_departed(editor, each.plan)), Rollout.fail)
    finally:
        builder.manager.reload_if_outdated()
    return _result(rollouts, reports, removal_errors)


def _for_audit(rollout: Rollout) -> dict[str, Any]:
    plan, error = rollout.plan, rollout.error or rollout.late_error
    settings, left_out = masked_settings(plan["policy"])
    return {
        "by": administrator(),
        "policy": policy_hash(plan),
        "generation": plan["generation"],
        "in_force": rollout.in_force,
        "reason": str(error or "")[:LONGEST_REASON],
        "settings": settings,
        "incomplete": left_out,
    }


def _result(rollouts: list[Rollout], reports: list[Report], removal_errors: list[str]) -> dict[str, Any]:
    result = module_result(reports)
    notice = "{} is under an emergency stop, so nothing of it was started. The resume playbook lifts that."
    result["notices"] = [notice.format(rollout.name) for rollout in rollouts if rollout.manifest.is_halted]
    for rollout in _not_failed(rollouts):
        result["notices"] += rollout.notices + _keys_for_service(rollout.plan)
    errors = [SandboxError(message) for message in removal_errors]
    for rollout in rollouts:
        if rollout.name in result["agents"]:
            result["agents"][rollout.name]["in_force"] = rollout.in_force
        errors += filter(None, (rollout.late_error, rollout.error))
    if errors:
        result.update(failed_result(SandboxError("\n".join(map(str, errors)), errors[0].code)))
    return result


def _keys_for_service(plan: Plan) -> list[str]:
    """Return a notice for each personal key that the service needs, since nobody sees a service start."""
    if not plan["service"] or not (planned := plan["network"].get("personal_keys")):
        return []
    keys = Stores.of(plan["name"], None).read("keys")
    lacking = {set_command(each) for each in planned.values() if not each["has_fallback"] and not source_of(each, keys)}
    return [f"The service of {plan['name']} lacks a key. On the host, run as root: {each}" for each in sorted(lacking)]


def _has_stale_ids(platform: Platform, request: DeployRequest) -> bool:
    """Return True if another deploy, or a package, has taken a planned account id since the facts were gathered."""
    manifests = [Manifest(name) for name in agent_names()]
    reserved = reserved_ids(manifests)

    def is_stale(planned: int | None, recorded: int | None) -> bool:
        if not planned or planned == recorded:
            return False
        return bool(recorded) or planned in reserved or platform.is_id_taken(planned)

    recorded_ids = {manifest.name: manifest.account_id for manifest in manifests}
    if any(is_stale(plan["launch"]["id"], recorded_ids.get(plan["name"])) for plan in request["plans"]):
        return True
    return is_stale(shared_account_id(request["shared"]), HostManifest().gateway_id)


def _ensure_shared(editor: HostEditor, specs: list[ResourceSpec], drifted: list[ResourceSpec]) -> None:
    try:
        host = HostManifest()
        units = [spec["name"] for spec in specs if spec["kind"] == "unit"]
        retired = [spec for spec in host.resources if spec["kind"] == "unit" and spec["name"] not in units]
        for spec in drifted:
            # A resource is recorded before it is made, as soon as the folder for the record exists.
            if spec["kind"] not in ("package", "directory") and not editor.check_mode:
                host.record(retired + specs, pending=True)
            editor.ensure(spec)
        if not editor.check_mode:
            # An earlier release's unit must stay until no loaded unit refers to it, also after a killed deploy.
            editor.builder.manager.outdated |= bool(retired)
            editor.builder.manager.reload_if_outdated()
        editor.discard_all(retired, keep=[])
        if not editor.check_mode:
            if drifted or retired or host.pending:
                editor.platform.restart_helpers()
            host.record(specs)
    except (SandboxError, OSError) as error:
        consequence = "No new policy was applied, so an agent that had one stays on its last good policy."
        raise SandboxError(f"{consequence} {error}") from None


def _roll_out(
    editor: HostEditor, rollouts: list[Rollout], shared: list[ResourceSpec], is_upgrade: bool
) -> list[Report]:
    _for_each(rollouts, Rollout.prepare, Rollout.fall_back)
    if editor.check_mode or not rollouts:
        _for_each(rollouts, Rollout.activate, Rollout.fail)
        return []
    editor.builder.manager.reload_if_outdated()
    try:
        _prove(editor.platform, rollouts, shared, is_upgrade)
    except (SandboxError, OSError) as error:
        for rollout in _not_failed(rollouts):
            rollout.fall_back(SandboxError(f"Nothing could be proved: {error}", "proof-failed"))
    _for_each(rollouts, Rollout.activate, Rollout.fall_back)
    editor.builder.manager.reload_if_outdated()
    reports = [rollout.evidence.report() for rollout in rollouts if rollout.error]
    return reports + _start_and_conclude(editor.platform, _not_failed(rollouts))


def _prove(platform: Platform, rollouts: list[Rollout], shared: list[ResourceSpec], is_upgrade: bool) -> None:
    with proving(platform, [rollout.plan for rollout in _not_failed(rollouts)], shared) as prover:

        def failures(rollout: Rollout) -> list[ControlResult]:
            prover.prove(rollout.evidence)
            return failures_before_switch(rollout.evidence.report(), bool(rollout.plan["service"]))

        def prove(rollout: Rollout) -> None:
            has_old_gateway = is_upgrade and platform.gateway_is_running(rollout.name)
            if (failed := failures(rollout)) and has_old_gateway:
                # It was kept for its open connections, and may lack a fix that the new program's proof asks for.
                platform.end_gateway(rollout.name)
                rollout.evidence = Evidence(rollout.plan)
                failed = failures(rollout)
            if failed:
                raise SandboxError(f"Its proof failed. {explain(failed)}", "proof-failed")

        _for_each(rollouts, prove, Rollout.fall_back)


def _start_and_conclude(platform: Platform, switched: list[Rollout]) -> list[Report]:
    """Restart the services that need it, and finish the proofs with what only a plan in force can show."""
    refusals = platform.restart_services([rollout.name for rollout in switched if rollout.restart_cause])
    started = [rollout for rollout in switched if rollout.restart_cause and rollout.name not in refusals]
    boot_seconds = max((rollout.evidence.boot_seconds for rollout in started), default=0)
    crashed = watch_services(platform, [rollout.name for rollout in started], boot_seconds)
    snapshot = platform.process_snapshot([rollout.name for rollout in switched])
    reports = []
    for rollout in switched:
        name, evidence = rollout.name, rollout.evidence
        # A refusal is expected if an emergency stop has come meanwhile.
        if name in refusals and not rollout.manifest.is_halted:
            evidence.add("service.fence", False, "inspected", f"it is refused at start: {refusals[name]}")
        reports.append(report := conclude(platform, evidence, rollout.manifest, snapshot, crashed.get(name)))
        if not report["passed"]:
            message = f"{name} is on its new policy, but {explain(report['controls'])}"
            rollout.late_error = SandboxError(message, "proof-failed")
    return reports


def _not_failed(rollouts: list[Rollout]) -> list[Rollout]:
    return [rollout for rollout in rollouts if not rollout.error]


def _for_each(
    rollouts: list[Rollout], step: Callable[[Rollout], None], on_error: Callable[[Rollout, Exception], None]
) -> None:
    """Take a step for each agent that has not failed. One agent's error does not stop the others."""
    for rollout in _not_failed(rollouts):
        try:
            step(rollout)
        except (SandboxError, OSError) as error:
            on_error(rollout, error)
