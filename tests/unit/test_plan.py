"""Against hand-made facts. That hosts enforce the result is for the Molecule scenarios."""

from __future__ import annotations

import json

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.controls import CONTROLS

from .builders import compile_agent, plan_of

SHARED_KERNEL = [
    name
    for name, control in CONTROLS.items()
    if control.platforms.linux and not control.tier and control.waiver != "impossible"
]
AGENT = {
    "command": "serve",
    "service": True,
    "files": {"read": ["/srv/a", "/srv/b"], "write": ["/srv/a/out"], "hide": ["/srv/a/key"]},
    "environment": {"A": "1", "B": "2"},
    "secrets": {"KEY": "sk-made-up-4711", "OTHER": "sk-made-up-0815"},
    "limits": {"memory": "1G", "cpu": "50%", "tasks": 64, "disk": "1G"},
    "network": {"publish": [8000]},
    "credentials": {"API": {"value": "sk-made-up-1234", "upstream": "https://api.example", "url_variable": "URL"}},
}
NO_MEMORY = {"unenforceable_limits": {"memory": "the host has no memory controller"}}


def terms(plan, control):
    return next((entry["unenforced"], entry["waived"]) for entry in plan["controls"] if entry["id"] == control)


def test_the_same_input_gives_the_same_json():
    assert json.dumps(plan_of(AGENT)) == json.dumps(plan_of(AGENT))


def test_a_plan_equals_the_copy_that_a_host_stores():
    plan = plan_of(AGENT)
    assert json.loads(json.dumps(plan)) == plan


def test_nothing_in_a_request_depends_on_a_secrets_value():
    request = compile_agent(AGENT)[0]
    assert "sk-made-up" not in repr(request)
    assert request == compile_agent({**AGENT, "secrets": {"KEY": "rotated", "OTHER": "too"}})[0]


def test_no_unit_holds_the_environment():
    plan = plan_of({**AGENT, "environment": {"A": "marker"}})
    units = [spec["content"] for spec in plan["prepare"] + plan["activate"] if spec["kind"] == "unit"]
    assert units and "marker" not in "".join(units)
    assert plan["launch"]["environment"]["A"] == "marker"


def test_a_full_policy_has_every_control_and_an_empty_one_fewer():
    files = {**AGENT.get("files", {}), "workspaces": "~/src", "personal": "~/.nvm", "config": {"/etc/bot.conf": "x"}}
    files["instructions"] = "~/.tool/skills"
    more = {"gpu": True, "waive": "gpu.devices", "sign_commits": True, "install": {"command": "true"}}
    more["network"] = {**AGENT["network"], "approvable": "*.example"}
    assert [
        entry["id"] for entry in plan_of({**AGENT, "users": "alice", "files": files, **more})["controls"]
    ] == SHARED_KERNEL
    assert set(SHARED_KERNEL) - {entry["id"] for entry in plan_of({})["controls"]} == {
        "files.install",
        "service.fence",
        *("limits.cpu", "limits.disk"),
        "gpu.devices",
        "files.hold",
        "files.instructions",
        "git.signing",
        *("network.approvals", "network.publish"),
        "credentials.brokered",
        *("files.config", "files.workspace", "files.personal", "git.private", "people.access", "people.apart"),
        "people.forward",
        "undo.private",
    }


def test_a_folder_is_mounted_before_what_lies_in_it_and_covers_come_last():
    order = [entry["path"] for entry in plan_of(AGENT)["launch"]["view"]]
    assert order.index("/srv/a") < order.index("/srv/a/out")
    assert order[-1] == "/srv/a/key"


@pytest.mark.parametrize(
    "change",
    [
        {"command": "serve --fast"},
        {"environment": {"A": "1", "B": "3"}},
        {"secrets": {"KEY": "x"}},
        {"path": ["/opt/bin"]},
        {"limits": {**AGENT["limits"], "tasks": 65}},
        *({"files": {**AGENT["files"], mode: []}} for mode in ("read", "write", "hide")),
    ],
)
def test_what_the_agent_would_notice_changes_the_generation(change):
    assert plan_of({**AGENT, **change})["generation"] != plan_of(AGENT)["generation"]


def test_new_code_changes_the_generation():
    assert plan_of(AGENT, code_digest="one")["generation"] != plan_of(AGENT, code_digest="two")["generation"]


@pytest.mark.parametrize(
    "change",
    [
        {"command": ["serve"]},
        {"environment": {"B": 2, "A": 1}},
        {"secrets": {"OTHER": "x", "KEY": "y"}},
        {"limits": {"tasks": "64", "cpu": "50%", "memory": "1024M", "disk": "1 GiB"}},
        {"files": {**AGENT["files"], "read": ["/srv/b/", "/srv/a"]}},
        {"waive": ["limits.cpu"]},
    ],
)
def test_another_spelling_keeps_the_generation(change):
    assert plan_of({**AGENT, **change})["generation"] == plan_of(AGENT)["generation"]


def test_a_limit_that_cannot_be_enforced_fails_with_the_cause_and_the_waiver():
    [message] = compile_agent({**AGENT, "waive": ["limits.cpu"]}, **NO_MEMORY)[1]
    assert "no memory controller" in message and "waive: [limits.memory]" in message


def test_a_waiver_lets_the_deploy_go_without_that_limit_alone():
    plan = plan_of({**AGENT, "waive": ["limits.memory"]}, **NO_MEMORY)
    assert terms(plan, "limits.memory") == ("the host has no memory controller", True)
    assert plan["launch"]["limits"] == {"cpu": 50, "tasks": 64}


def test_waivers_loosen_nothing_on_a_host_that_can_enforce():
    waiving, plain = plan_of({**AGENT, "waive": list(CONTROLS)}), plan_of(AGENT)
    assert {**waiving, "policy": None} == {**plain, "policy": None}


def test_extra_layers_may_be_missing_but_are_recorded():
    plan = plan_of({}, apparmor=False, **NO_MEMORY)
    assert terms(plan, "apparmor.profile") == ("the host has no AppArmor", False)
    assert terms(plan, "limits.memory") == ("the host has no memory controller", False)


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        ({"platform": "FreeBSD"}, "FreeBSD"),
        ({"systemd": None}, "systemd is not running"),
        ({"systemd": 248}, "systemd 248"),
        ({"kernel": [5, 4]}, "Linux 5.4"),
        ({"foreign_program": True}, "some other program"),
        ({"collision": "the account agent-bot exists"}, "the account agent-bot exists"),
    ],
)
def test_an_unfit_host_is_refused_with_the_cause(host, cause):
    [message] = compile_agent({}, **host)[1]
    assert cause in message


def test_a_tier_that_is_not_built_is_refused_by_name():
    request, [message] = compile_agent({"isolation": "appcontainer"})
    assert request.plans == [] and "'appcontainer' is not built" in message
