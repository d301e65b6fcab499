"""Failures half-way, with fakes for launchd and the disk."""

from __future__ import annotations

import errno
import os
import subprocess
from unittest.mock import Mock

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.macos import shutdown
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.macos.privileged import accounts, sandbox


def test_an_agents_processes_are_ended_though_launchd_keeps_its_job(monkeypatch):
    monkeypatch.setattr(shutdown.launchd, "unload", Mock(side_effect=SandboxError("launchd does not let go")))
    monkeypatch.setattr(shutdown, "sandboxes", lambda *_which: {7: {}})
    monkeypatch.setattr(shutdown.processes, "kill", kill := Mock(return_value=True))
    with pytest.raises(SandboxError, match="does not let go"):
        shutdown.stop_everything("bot")
    kill.assert_called_once_with([7])


def test_a_start_on_a_full_disk_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "folder_of", lambda mark: f"{tmp_path}/{mark}")
    monkeypatch.setattr(os, "chown", Mock())
    monkeypatch.setattr(sandbox, "write_record", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(OSError, match="No space left"), sandbox.Sandbox("bot", "run"):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "has_remedy"), [("-14120 (eDSPermissionError)", True), ("-14009 (eDSUnknownNodeName)", False)]
)
def test_an_account_that_macos_protects_names_full_disk_access(monkeypatch, error, has_remedy):
    def dscl(*argv, check=True):
        is_refused = "NFSHomeDirectory" in argv
        return subprocess.CompletedProcess(argv, int(is_refused), b"", f"DS Error: {error}".encode() * is_refused)

    monkeypatch.setattr(accounts, "collision", Mock(return_value=None))
    monkeypatch.setattr(accounts, "run", run := Mock(side_effect=dscl))
    with pytest.raises(SandboxError, match="cannot set NFSHomeDirectory of the account agent-bot") as raised:
        accounts.Account("agent-bot", 601, "/var/empty").apply(None)
    assert error in str(raised.value)
    assert ("Allow full disk access for remote users" in str(raised.value)) == has_remedy
    # Without an id, the half-made record is no account.
    assert not [call for call in run.call_args_list if "UniqueID" in call.args]
