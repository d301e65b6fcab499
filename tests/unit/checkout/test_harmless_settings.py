"""Which settings stay in effect in a nested repository that an agent has configured."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._git.hook_quarantine import is_harmless


@pytest.mark.parametrize(
    "url", ["https://forge.example/a.git", "git@forge.example:a.git", "/srv/a", "../a", "file:///a"]
)
def test_a_remote_that_names_no_program_stays(url):
    assert is_harmless("remote.origin.url", url, "/checkout/.git")


@pytest.mark.parametrize("url", ["ext::sh -c id", "../a::b", "helper://a", "-oProxyCommand=id:a", "file://-a/b"])
def test_a_remote_that_could_start_one_goes(url):
    assert not is_harmless("remote.origin.url", url, "/checkout/.git")


@pytest.mark.parametrize(
    ("key", "stays"),
    [
        ("clean.requireforce", True),
        ("credential.usehttppath", True),
        ("credential.helper", False),
        ("uploadpack.packobjectshook", False),
        ("tar.zst.command", False),
        ("unknown.key", False),
    ],
)
def test_only_known_keys_stay(key, stays):
    assert is_harmless(key, "false", "/checkout/.git") is stays
