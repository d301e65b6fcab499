"""Races and losses that Wine cannot be brought to, with stand-ins for the host."""

from __future__ import annotations

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged import launcher
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged.people import WindowsInstance
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._windows_calls import call_windows


class Job:
    def set_limits(self, limits):
        self.found = limits

    def limits(self):
        return self.found


def test_a_start_that_a_deploy_overtakes_leaves_the_new_limits_in_force(monkeypatch):
    old, new = (
        {"name": "bot", "generation": str(most), "launch": {"contained": False, "limits": {"memory": most}}}
        for most in (2 << 30, 1 << 30)
    )
    job, instance = Job(), WindowsInstance("bot", "agent-bot", 1, "C:\\bot", [])
    stand_ins = {
        **{name: MagicMock() for name in ("Child", "Gateway", "sign_in")},
        "Job": lambda: job,
        "Manifest": lambda _name: SimpleNamespace(current=new, startable_plan=lambda: new),
        "fence_fault": lambda _plan, _seat: None,
        "token_facts": lambda _token, _agent: [],
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(launcher, name, stand_in)
    launch = launcher.Launcher().launch
    with launch(new, instance, "service", {}, {}, len, len):
        with pytest.raises(SandboxError, match="deployed again"), launch(old, instance, "run", {}, {}, len, len):
            pass
        assert job.limits() == new["launch"]["limits"]


def test_a_stop_fails_when_the_program_that_was_sent_does_not_arrive():
    action = MagicMock()
    action._connection._shell.tmpdir = "C:\\Temp"
    action._execute_module.side_effect = lambda *_arguments, **_options: {
        "answer": '{"needs": ["program"], "kept": ["agents"]}'
    }
    result = call_windows(action, "stop", {"only": None}, {})
    assert action._transfer_file.called and result["failed"] and "Nothing was done" in result["msg"]
