"""What the stop and deploy actions tell the user. The host is a fake."""

from __future__ import annotations

from unittest.mock import Mock

import pytest
from ansible.plugins.action import ActionBase
from ansible_collections.aiagent.sandbox.plugins.action import deploy, stop
from ansible_collections.aiagent.sandbox.plugins.module_utils._core import deployment
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine import module as engine
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.reconcile import Change
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.plugin_utils import _calls
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._forwarding import ForwardingAction


@pytest.mark.parametrize(
    ("typed", "is_stopped"), [("sandbox_reasons", True), ("sandbox_purged", True), ("sandbox_onyl", False)]
)
def test_only_a_near_miss_of_sandbox_only_holds_up_a_stop(monkeypatch, typed, is_stopped):
    monkeypatch.setattr(ActionBase, "run", Mock())
    monkeypatch.setattr(ForwardingAction, "forward", forward := Mock(return_value={"changed": True}))
    action = stop.ActionModule(Mock(), Mock(), Mock(), Mock(), Mock(), Mock())
    action._display = Mock()
    result = action.run(task_vars={typed: "text"})
    assert (forward.called, bool(result.get("failed"))) == (is_stopped, not is_stopped)
    assert typed in (action._display.warning.call_args.args[0] if is_stopped else result["msg"])


def test_a_failed_deploy_names_the_agents_that_it_removed(monkeypatch):
    monkeypatch.setattr(deployment, "_apply", Mock(side_effect=SandboxError("The disk is full.")))
    monkeypatch.setattr(deployment, "agent_names", lambda: ["stuck"])
    result = deployment.apply_request(Mock(check_mode=False), {"absent": {"gone": False, "stuck": False}})
    deploy._report_removals(result, ["gone", "stuck"], check_mode=False)
    assert result["msg"] == "The disk is full.\ngone: removed, as it is not in the policy. Its data is kept."


def test_a_deploy_that_broke_off_names_the_agents_that_it_was_to_remove():
    result = {"failed": True, "msg": "MODULE FAILURE"}
    deploy._report_removals(result, ["gone"], check_mode=False)
    assert "gone: may have been removed" in result["msg"]


@pytest.mark.parametrize(("given", "code"), [({}, "failed"), ({"error_code": "proof-failed"}, "proof-failed")])
def test_every_failure_has_an_error_code(monkeypatch, given, code):
    monkeypatch.setattr(engine.os, "geteuid", lambda: 0)
    engine.run_module(module := Mock(), lambda _reconciler: {"failed": True, "msg": "No.", **given})
    assert module.fail_json.call_args.kwargs["error_code"] == code

    monkeypatch.setattr(_calls, "is_windows", lambda _action: False)
    action = Mock(_execute_module=Mock(return_value={"failed": True, **given}))
    assert _calls.call_host(action, "facts", {}, {})["error_code"] == code


def test_a_crash_on_the_host_is_reported_with_its_cause_and_the_changes_so_far(monkeypatch):
    def crash(reconciler):
        reconciler.changes.append(Change("account bot", None, {}))
        raise AttributeError("module 'os' has no attribute 'pidfd_open'")

    monkeypatch.setattr(engine.os, "geteuid", lambda: 0)
    engine.run_module(module := Mock(_diff=False), crash)
    result = module.fail_json.call_args.kwargs
    assert "crashed in test_actions.py, line" in result["msg"]
    assert result["msg"].endswith("AttributeError: module 'os' has no attribute 'pidfd_open'")
    assert (result["changes"], result["error_code"]) == (["create account bot"], "failed")
