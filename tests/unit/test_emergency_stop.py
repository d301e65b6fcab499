"""What the stop playbook says of a host whose program cannot refuse new starts. The stop itself is a fake."""

from __future__ import annotations

from pathlib import Path
from typing import cast

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._core import emergency_stop
from ansible_collections.aiagent.sandbox.plugins.module_utils._core.platform import Platform
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine.reconcile import Reconciler
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.host import HOST


@pytest.mark.parametrize(("check_mode", "claim"), [(False, "were ended"), (True, "would be ended")])
def test_a_missing_program_is_reported_beside_the_hosts_own_error(
    check_mode: bool, claim: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(HOST, "program", str(tmp_path / "missing"))
    monkeypatch.setattr(emergency_stop, "agent_names", lambda: ["triage"])
    monkeypatch.setattr(emergency_stop, "read_host_halt", lambda: None)
    monkeypatch.setattr(emergency_stop, "stop_all", lambda *_arguments: ([], "The host is NOT held"))
    result = emergency_stop.stop_agents(cast(Platform, None), "all", None, Reconciler(check_mode=check_mode))
    assert result["failed"]
    assert "The host is NOT held" in result["msg"]
    assert f"{claim}, but new starts are NOT refused" in result["msg"]
