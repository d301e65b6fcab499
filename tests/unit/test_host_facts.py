"""How a Linux host's facts are read, from folders and fakes that stand in for its files."""

from __future__ import annotations

import os
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux import system_facts
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.network import resolver
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged import idmap

from tests.unit.builders import compile_agent


def test_a_limit_of_zero_disables_a_kind_of_namespace(monkeypatch):
    monkeypatch.setattr(system_facts, "read_text", lambda path: "0\n" if "max_user_" in path else "10\n")
    assert system_facts.disabled_namespaces() == ["user"]


def test_a_run_without_user_namespaces_names_the_sysctl(monkeypatch):
    def refuse(*_arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr(idmap.kernel, "call", refuse)
    with pytest.raises(SandboxError, match="max_user_namespaces"):
        idmap.namespace_for(60000, 1000, 1000, writable=True)


def test_os_release_is_read_with_either_quotes(monkeypatch, tmp_path):
    (tmp_path / "os-release").write_text('# ID=no\nID=\'rocky\'\nID_LIKE="rhel centos"\nPRETTY_NAME="Rocky Linux 9"\n')
    monkeypatch.setattr(system_facts, "OS_RELEASE", (str(tmp_path / "absent"), str(tmp_path / "os-release")))
    assert system_facts.distribution() == {"name": "Rocky Linux 9", "family": ["rocky", "rhel", "centos"]}


@pytest.mark.parametrize(
    ("target", "uid", "mode", "mounted"),
    [
        ("/opt/dns/resolv.conf", 0, 0o755, "/opt/dns"),
        ("/mnt/wsl/resolv.conf", 0, 0o1777, "/mnt/wsl/resolv.conf"),
        ("/home/alice/resolv.conf", 1000, 0o755, "/home/alice/resolv.conf"),
        ("/run/resolv.conf", 0, 0o755, "/run/resolv.conf"),
    ],
)
def test_a_gateway_sees_a_whole_folder_only_if_that_is_roots_alone(monkeypatch, target, uid, mode, mounted):
    fake = SimpleNamespace(path=os.path, stat=lambda _path: SimpleNamespace(st_uid=uid, st_mode=mode))
    monkeypatch.setattr(resolver, "os", fake)
    assert resolver._what_to_mount(target) == mounted


def test_a_loop_of_links_ends(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert set(resolver._link_targets(str(tmp_path / "loop"))) == {str(tmp_path / "loop")}


def test_only_an_unusual_link_changes_the_gateways_unit_and_profile():
    def shared(links):
        return compile_agent({}, resolver={"links": links, "is_private": False})[0].shared

    usual = shared({})
    assert shared({"/run/systemd/resolve/stub-resolv.conf": "/run/systemd/resolve"}) == usual
    assert shared({"/run/a\nb/resolv.conf": "/run/a\nb"}) == usual
    profile, unit = (spec for spec in shared({"/opt/dns/resolv.conf": "/opt/dns"}) if spec not in usual)
    assert "/opt/dns/resolv.conf r," in profile["content"]
    assert " -/opt/dns\n" in unit["content"]
