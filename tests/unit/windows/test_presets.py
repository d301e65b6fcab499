"""What the shipped presets' programs are started with on Windows, from the policy to the stub's config."""

from __future__ import annotations

import json

import pytest
import tomllib
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows.calls import WindowsInstance
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.privileged import stub_config

from tests.lab.real_machines import CODING_PRESETS, PRESETS, policy_of

from .test_plans import compile_for_windows

WAIVED = {"waive": ["files.read", "files.config"]}
FOLDER = "C:\\ProgramData\\agent-sandbox\\data\\bot\\service"


@pytest.fixture
def started(monkeypatch):
    monkeypatch.setattr(stub_config, "proxy_token", lambda _instance: "token")
    monkeypatch.setattr(stub_config, "private_variables", lambda _plan: {"TOKEN": "/tmp"})

    def start(agent):
        plan, problems = compile_for_windows({**agent, **WAIVED})
        assert not problems
        instance = WindowsInstance("bot", "agent-bot", 1, FOLDER, [])
        return stub_config.run_config(plan, instance, {"verb": "run", "argv": ["/sandbox/data"]}, None)

    return start


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_deploys_and_no_linux_path_is_left(started, preset):
    config = started(policy_of(preset, "alice") if preset in CODING_PRESETS else {"presets": [preset]})
    # The first two come from the machine that runs this test.
    values = {name: value for name, value in config["variables"].items() if name not in ("PATH", "PYTHONPATH", "TOKEN")}
    assert [name for name, value in values.items() if value.startswith("/")] == []


def test_codex_is_told_the_folder_that_has_its_gateways_url(started):
    config = started(policy_of("codex", "alice"))
    settings = tomllib.loads(config["texts"][config["variables"]["CODEX_HOME"] + "\\config.toml"])
    assert settings["model_providers"]["agent-sandbox"]["base_url"] == config["variables"]["OPENAI_BASE_URL"]
    assert "CODEX_HOME" not in started({})["variables"]


def test_gemini_gets_its_settings_as_the_users_own(started):
    config = started(policy_of("gemini-cli", "alice"))
    settings = json.loads(config["texts"][f"{FOLDER}\\home\\.gemini\\settings.json"])
    assert settings["security"]["auth"]["selectedType"] == "gemini-api-key"
    assert "GEMINI_CLI_SYSTEM_SETTINGS_PATH" not in config["variables"]


def test_the_policys_paths_lead_to_the_instances_folders_and_other_text_stays(started):
    agent = {
        "presets": ["ollama"],
        "command": ["serve", "--models=/sandbox/data/models"],
        "environment": {"SCRATCH": "/tmp"},
        "secrets": {"TOKEN": "/tmp"},
        "files": {"config": {"~/a.json": {"cache": "/sandbox/home/cache"}}},
    }
    config, folder = started(agent), FOLDER.replace("\\", "/")
    assert config["command"] == ["serve", f"--models={folder}/data/models", "/sandbox/data"]
    variables = [config["variables"][name] for name in ("OLLAMA_MODELS", "SCRATCH", "TOKEN")]
    assert variables == [f"{folder}/data/models", f"{FOLDER}\\temp", "/tmp"]
    assert json.loads(config["texts"][f"{FOLDER}\\home\\a.json"]) == {"cache": f"{folder}/home/cache"}


def test_revocation_checks_are_relaxed_unless_the_policy_asks_for_them(started):
    config = started({})
    assert config["variables"]["CARGO_HTTP_CHECK_REVOKE"] == "false"
    assert config["texts"][config["variables"]["APPDATA"] + "\\_curlrc"] == "ssl-revoke-best-effort\n"
    own = {"CARGO_HTTP_CHECK_REVOKE": "true", "GIT_CONFIG_PARAMETERS": "'http.schannelCheckRevoke'='true'"}
    variables = started({"environment": own})["variables"]
    assert variables["CARGO_HTTP_CHECK_REVOKE"] == "true"
    assert variables["GIT_CONFIG_PARAMETERS"] == "'http.schannelCheckRevoke'='false' " + own["GIT_CONFIG_PARAMETERS"]


@pytest.mark.parametrize("preset", [preset for preset in CODING_PRESETS if preset != "codex"])
def test_the_briefing_lies_in_the_agents_home(started, preset):
    texts = started(policy_of(preset, "alice"))["texts"]
    (path,) = [path for path, text in texts.items() if "You run in a sandbox" in text]
    assert path.startswith(f"{FOLDER}\\home\\") and "%TEMP%" in texts[path]


@pytest.mark.parametrize("tier", ["appcontainer", "windows-sandbox"])
def test_a_briefing_alone_needs_no_waiver(tier):
    assert compile_for_windows({"presets": ["aider"], "isolation": tier})[1] == ""
