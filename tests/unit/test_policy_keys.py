"""The records of the policy's keys, and what they drive."""

from __future__ import annotations

from typing import get_args, get_type_hints

from ansible_collections.aiagent.sandbox.plugins.module_utils._model.policy import PolicySettings, Url
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.policy_keys import POLICY_KEYS, status_rows

from .builders import policy_of

# The loader takes these out of the settings.
RESOLVED = {
    "network.upstream_proxy.password",
    *(f"credentials.VAR.{key}" for key in ("value", "with_key", "without_key")),
}


def typed_keys(section, prefix=""):
    for name, kind in get_type_hints(section).items():
        if name in ("credentials", "logins"):
            yield from typed_keys(get_args(kind)[1], f"{name}.VAR.")
        elif hasattr(kind, "__total__") and kind is not Url:
            yield from typed_keys(kind, f"{prefix}{name}.")
        else:
            yield prefix + name


def test_the_settings_type_has_the_keys_that_have_records():
    """A new key needs its type in _model/policy.py, unless it lies in one of the plain mappings."""
    mappings = ("limits.", "install.mirror.")
    recorded = {
        name.rpartition(".")[0] if name.startswith(mappings) else name for name in POLICY_KEYS.keys() - RESOLVED
    }
    assert set(typed_keys(PolicySettings)) - {"image.empty"} == recorded


def test_status_shows_each_key_that_is_set_in_its_own_form():
    agent = {
        "command": ["echo", "a b"],
        "files": {"read": ["/srv/a", "/srv/b"], "workspaces": "~/src"},
        "environment": {"NOT": "shown"},
        "secrets": {"TOKEN": "made-up"},
        "limits": {"memory": "1.5G", "cpu": "50%"},
        "network": {"host_ports": [80, 81]},
        "gpu": True,
        "users": "alice",
        "sign_commits": True,
    }
    assert list(status_rows(policy_of(agent).settings)) == [
        ("command", "echo 'a b'"),
        ("users", "alice"),
        ("files.read", "/srv/a"),
        ("files.read", "/srv/b"),
        ("files.workspaces", "~/src"),
        ("sign_commits", "on"),
        ("secrets", "TOKEN"),
        ("limits.memory", "1536M"),
        ("limits.cpu", "50%"),
        ("isolation", "native"),
        ("network.host_ports", "80, 81"),
        ("gpu", "shown"),
    ]


def test_instructions_in_one_folder_share_a_row():
    paths = ["~/.codex/AGENTS.md", "~/.agents/skills", "~/.codex/skills"]
    assert POLICY_KEYS["files.instructions"].show(paths) == ["~/.codex/{AGENTS.md,skills}", "~/.agents/skills"]
