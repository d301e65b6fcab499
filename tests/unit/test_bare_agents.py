"""The search for agents outside the sandbox, on made-up folders. The scenario `agents` has it on a real host."""

from __future__ import annotations

import io
import os
import signal
import time

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.known_agents import (
    HOME_PLACES,
    KNOWN_AGENTS,
    match_command,
    match_folder,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.bare import installed, running
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.bare.jobs import Job, run_jobs
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.bare.search import (
    is_waiting_for_automount,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.linux.mount_table import Mount
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.junit import junit_text
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.page import page_text
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._fleet.report import build_report
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.presets import SHIPPED
from hypothesis import given, settings
from hypothesis import strategies as st
from yaml import safe_load

from .test_report import NOON, agent, host

NVM = ".nvm/versions/node/v22.1.0"


def found_in(home):
    matches = installed.FolderSearch(str(home), HOME_PLACES).matches()
    return [(match.agent, os.path.relpath(match.path, home), match.is_certain) for match in matches]


@pytest.mark.parametrize(
    ("name", "folder", "program", "link"),
    [
        ("Gemini CLI", f"{NVM}/lib/node_modules/@google/gemini-cli", "dist/index.js", f"{NVM}/bin/gemini"),
        ("Claude Code", ".local/share/claude/versions", "2.1.0", ".local/bin/claude"),
        ("Aider", ".local/share/uv/tools/aider-chat", "bin/aider", ".local/bin/aider"),
        ("Aider", ".local/pipx/venvs/aider-chat", "bin/aider", None),
        ("Copilot CLI", ".npm/_npx/0a1b/node_modules/@github/copilot", "index.js", None),
        ("Goose", ".linuxbrew/Cellar/block-goose-cli", "1.0/bin/goose", ".linuxbrew/bin/goose"),
        ("Cline", ".vscode-server/extensions/saoudrizwan.claude-dev-3.1.0", "main.js", None),
    ],
)
def test_an_install_is_listed_once(tmp_path, name, folder, program, link):
    file = tmp_path / folder / program
    file.parent.mkdir(parents=True)
    file.touch(0o755)
    if link:
        (tmp_path / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / link).symlink_to(file)
    assert found_in(tmp_path) == [(name, folder, True)]


def test_only_a_program_counts_and_a_common_name_is_uncertain(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name in ("goose", "agent-sandbox"):
        (folder / name).touch(0o755)
    monkeypatch.setattr(installed.layout, "PROGRAM", str(folder / "agent-sandbox"))
    (folder / "claude").symlink_to("agent-sandbox")
    (folder / "codex").symlink_to("codex")
    (folder / "gemini").symlink_to("gone")
    (folder / "aider").mkdir()
    os.mkfifo(folder / "opencode", 0o755)
    assert found_in(tmp_path) == [("Goose", "bin/goose", False)]


def test_a_folder_with_too_many_entries_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(installed, "MOST_NAMES", 2)
    for number in range(3):
        (tmp_path / f".npm/_npx/{number}").mkdir(parents=True)
    with pytest.raises(OSError, match="more than 2 entries"):
        found_in(tmp_path)


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.yml")), ids=lambda path: path.stem)
def test_the_package_of_a_shipped_preset_is_known(path):
    install = safe_load(path.read_text()).get("install", {})
    assert install.get("npm", "") in {known.npm for known in KNOWN_AGENTS}
    assert install.get("pip", "") in {known.pip for known in KNOWN_AGENTS}


def test_a_similar_name_is_no_match():
    assert not match_folder("/usr/lib/node_modules/cline-utils/index.js")
    assert not match_folder("/home/a/.vscode/extensions/anthropic.claude-code-themes-1.0/index.js")
    assert not match_command("claude-notes", "")
    assert match_command("openclaw-gatewa", "/usr/bin/node", running.LONGEST_NAME).agent == "OpenClaw"


@settings(derandomize=True, max_examples=50)
@given(st.binary(max_size=40), st.sampled_from([b"", b"--no-warnings\0", b"-I\0-m\0"]))
def test_nothing_after_a_scripts_path_is_read(arguments, options):
    stream = io.BytesIO(b"node\0" + options + b"/bin/gemini\0" + arguments)
    assert running.script_of(stream) == "/bin/gemini"
    assert stream.read() == arguments


@pytest.mark.parametrize("option", [b"-c", b"-Ic", b"-e", b"--eval", b"--eval=1", b"-"])
def test_inline_code_is_not_read(option):
    stream = io.BytesIO(b"python3\0" + option + b"\0claude\0")
    assert (running.script_of(stream), stream.read()) == ("", b"claude\0")


def test_only_our_own_slice_counts_as_confined():
    assert running.is_confined("0::/agentsandbox.slice/agentsandbox-coder.slice/run.service\n")
    assert not running.is_confined("0::/user.slice/user@1000.service/agentsandbox.slice/run.scope\n")
    assert not running.is_confined("0::/user.slice/user@1000.service/a:b:/agentsandbox.slice/run.scope\n")


def test_only_an_unmounted_automount_is_skipped():
    table = [("/", "ext4"), ("/home", "autofs"), ("/home/alice", "nfs4"), ("/srv", "autofs"), ("/srv", "nfs4")]
    mounts = [Mount("/", path, False, kind, "") for path, kind in table]
    homes = ("/home/alice", "/home/bob", "/srv/carol", "/root")
    assert [home for home in homes if is_waiting_for_automount(home, mounts)] == ["/home/bob"]


def test_a_job_that_hangs_keeps_its_results_and_holds_up_no_other():
    def hang():
        yield "early"
        os.kill(os.getpid(), signal.SIGSTOP)

    jobs = [Job("hangs", hang), Job("works", lambda: ["done"])]
    run_jobs(jobs, 2, time.monotonic() + 60)
    os.waitpid(jobs[0].pid, 0)
    assert [(job.results, job.error) for job in jobs] == [(["early"], "it did not answer in time"), (["done"], None)]


def test_a_job_that_fails_floods_or_comes_too_late_says_so():
    jobs = [Job("", lambda: os.listdir("/nonexistent/folder")), Job("", lambda: ["x" * 1000] * 1000), Job("", int)]
    run_jobs(jobs, 60, time.monotonic() + 60)
    run_jobs(late := [Job("", list)], 60, time.monotonic())
    assert [job.error for job in jobs + late] == [
        "No such file or directory",
        "it has more than can be listed",
        "its search failed or was killed",
        "the search ran out of time before it got there",
    ]


def test_the_report_lists_findings_as_text_and_still_passes():
    copy = {"agent": "Codex", "person": "<b>al\x1bice", "path": "/<script>", "is_certain": True}
    found = [{**copy, "processes": 0, "used_by": ["coder"]}, {**copy, "processes": 2, "used_by": []}]
    plain = {"linux": host(a=agent()), "mac": {**host(), "platform": "Darwin"}, "odd": host()}
    results = {**plain, "odd": {**host(), "bare": {"found": [7]}}}
    results["linux"] = {**plain["linux"], "bare": {"found": found, "gaps": [{"what": "a home", "reason": "dead"}]}}
    report = build_report(results, NOON)
    assert report["passed"]
    assert junit_text(report) == junit_text(build_report(plain, NOON))
    (finding,) = report["bare"]["found"]
    assert (finding["person"], finding["running"], len(finding["copies"])) == ("<b>al\\x1bice", True, 1)
    page = " ".join(page_text(report).split())
    assert '/&lt;script&gt;</code> <span class="quiet">2 processes.</span> <b>Keep it: the confined coder' in page
    for line in ("(macOS and Windows are not searched): mac", "(dead): a home on linux", "cannot be read): odd"):
        assert line in page
