"""Validates and compiles the policy on the controller, then has the host apply it in one call."""

from __future__ import annotations

import os
import tempfile
import time
import zipfile
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ..module_utils._model.errors import SandboxError, failed_result
from ..module_utils._model.facts import Facts
from ..module_utils._model.selection import parse_names, select
from ..plugin_utils._calls import call_host
from ..plugin_utils._compile.certificates import Certificates, plan_certificates
from ..plugin_utils._compile.code import Archive
from ..plugin_utils._compile.network import opened_hosts
from ..plugin_utils._compile.plan import Request, compile_request
from ..plugin_utils._compile.program import program_archive
from ..plugin_utils._compile.sources import Sources
from ..plugin_utils._facts import finding_for_failure
from ..plugin_utils._policy.load import Policy, load_policies
from ..plugin_utils._policy.misspellings import misspelling_error
from ..plugin_utils._policy.presets import own_folder
from ..plugin_utils._policy.problems import Problems
from ..plugin_utils._policy.templating import templater
from ..plugin_utils._policy.variables import blank_entries, is_agents_variable, read_variables
from ..plugin_utils._short_diff import readable_diff
from ..plugin_utils._windows_calls import is_windows

# The host asks again when it lacks an archive, or when another deploy came between the two calls.
ATTEMPTS = 4


class ActionModule(ActionBase):
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self._variables = task_vars or {}
        options = self.validate_argument_spec({"only": {"type": "raw"}, "root": {"type": "path"}})[1]
        if mistake := misspelling_error(self._variables, templater(self._templar)):
            return {"changed": False, **failed_result(mistake)}
        if not any(map(is_agents_variable, self._variables)):
            return {"changed": False, "skipped": True, "msg": "This host has no sandbox_agents.", "summary": []}
        try:
            return self._deploy(options["only"], options["root"] or self._variables.get("inventory_dir") or os.getcwd())
        except SandboxError as error:
            return {"changed": False, **failed_result(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _deploy(self, only: object, root: str) -> dict[str, Any]:
        problems = Problems()
        variables = read_variables(self._variables, templater(self._templar), problems)
        presets_folder = own_folder(root, variables, problems)
        policies = load_policies(variables, problems, presets_folder)
        named = parse_names(only)
        chosen = [policy for policy in policies.values() if named is None or policy.name in named]
        present = [policy for policy in chosen if policy.settings["state"] == "present"]
        absent = {policy.name: policy.settings["purge"] for policy in chosen if policy.settings["state"] == "absent"}
        inventories = self._variables.get("ansible_inventory_sources", [])
        sources = Sources(root, inventories, list(policies.values()), presets_folder)
        code = sources.read_code(present, problems, is_windows(self))
        program = program_archive(for_windows=is_windows(self))
        archives = {archive.digest: archive for archive in (program, *code.values())}

        to_send: set[str] = set()
        for _attempt in range(ATTEMPTS):
            facts = self._gather_facts(present, problems)
            facts["controller_paths"] = sources.not_to_grant() if self._connection.transport == "local" else {}
            code_digests = {name: archive.digest for name, archive in code.items()}
            certificates = {policy.name: _certificates_for(policy, facts) for policy in present}
            planned = {name: each.planned for name, each in certificates.items()}
            request = compile_request(
                present, code_digests, program.digest, facts, problems, policies.values(), planned
            )
            problems.raise_if_any()
            unlisted = [name for name in facts.get("deployed", []) if name not in policies]
            to_remove = [name for name in unlisted if named is None or name in named]
            _refuse_accidental_removal(to_remove, blank_entries(self._variables, variables))
            to_send |= _not_stored(request, facts)
            purge_by_name = {**absent, **dict.fromkeys(to_remove, False)}
            missing = [] if self._task.check_mode else [archives[digest] for digest in to_send]
            secrets = {
                policy.name: {
                    "secrets": policy.secrets,
                    "keys": policy.keys,
                    "mirrors": policy.mirror_logins,
                    **certificates[policy.name].stores,
                }
                for policy in present
            }
            result = self._apply(request, purge_by_name, secrets, missing)
            if "resend" not in result:
                break
            to_send.update(result["resend"])
        else:
            raise SandboxError("The host kept changing while the deploy was planned. Nothing was changed. Try again.")

        result["unlisted"] = unlisted
        overview = result.pop("overview", [])
        if "diff" in result:
            result["diff"] = readable_diff(overview, result["changes"], result["diff"], self._display.verbosity > 0)
        _report_removals(result, to_remove, self._task.check_mode)
        notices = select(only, [*policies, *unlisted])[1]
        self._warn(notices + sources.notices() + request.notices)
        return result

    def _warn(self, notices: list[str]) -> None:
        for notice in notices:
            self._display.warning(f"{self._variables.get('inventory_hostname')}: {notice}")

    def _gather_facts(self, policies: list[Policy], problems: Problems) -> Facts:
        """Ask the host for its facts. Do that for an invalid policy too, so that all errors are reported together."""
        paths = {policy.name: [path for paths in policy.host_paths.values() for path in paths] for policy in policies}
        try:
            result = call_host(self, "facts", {"paths": paths}, self._variables)
        except AnsibleConnectionFailure:
            if not problems.messages:
                raise
            result = {"failed": True}
        if not result.get("failed"):
            facts: Facts = result["facts"]
            return facts
        problems.raise_if_any()
        if finding := finding_for_failure(result):
            raise SandboxError(f"host: {finding.text}.")
        raise AnsibleActionFail(result.get("msg", "Gathering the host's facts failed."), result=result)

    def _apply(
        self, request: Request, absent: dict[str, bool], secrets: Mapping[str, object], archives: list[Archive]
    ) -> dict[str, Any]:
        arguments = {
            "request": {"plans": request.plans, "shared": request.shared, "absent": absent},
            "secrets": secrets,
            "bundle": self._send(archives) if archives else None,
        }
        return call_host(self, "apply", arguments, self._variables)

    def _send(self, archives: list[Archive]) -> str:
        with tempfile.NamedTemporaryFile() as file:
            with zipfile.ZipFile(file, "w") as bundle:
                for archive in archives:
                    with bundle.open(archive.digest, "w", force_zip64=True) as member:
                        archive.write(member)
            file.flush()
            folder = self._connection._shell.tmpdir or self._make_tmp_path()
            return str(self._transfer_file(file.name, self._connection._shell.join_path(folder, "bundle.zip")))


def _certificates_for(policy: Policy, facts: Facts) -> Certificates:
    held = facts.get("certificates", {}).get(policy.name, [])
    return plan_certificates(opened_hosts(policy), held, int(time.time()))


def _refuse_accidental_removal(to_remove: list[str], blank: list[str]) -> None:
    if to_remove and blank:
        problems = Problems()
        for where in blank:
            problems.add(
                where,
                f"it is empty or omitted, and the deploy would remove {', '.join(to_remove)}. "
                "Give it a value. If you do mean that, delete it, or write {} for no agents",
            )
        problems.raise_if_any()


def _report_removals(result: dict[str, Any], unlisted: list[str], check_mode: bool) -> None:
    """Add the unlisted agents that the host removed to the summary, and to the message of a failure."""
    verb = "would be removed" if check_mode else "removed"
    removed = result.pop("removed", None)
    if removed is None:
        # The host's program ended without an answer.
        verb, removed = "may have been removed", unlisted
    lines = [f"{name}: {verb}, as it is not in the policy. Its data is kept." for name in unlisted if name in removed]
    result["summary"] = [*result.get("summary", []), *lines]
    if result.get("failed"):
        result["msg"] = "\n".join(filter(None, [result.get("msg"), *lines]))


def _not_stored(request: Request, facts: Facts) -> set[str]:
    specs = request.shared + [spec for plan in request.plans for spec in plan["prepare"]]
    return {
        spec["archive"]
        for spec in specs
        if "archive" in spec and spec.get("path", spec["archive"]) not in facts["stored"]
    }
