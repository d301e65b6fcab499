"""ACL entries that cannot be removed from a fake Mac are remembered, tried again, and fail verify."""

from __future__ import annotations

from tests.lab.macs import SHARED
from tests.lab.playbooks import remove

STUCK = "chmod -h -a group:"


def entries_of(mac, agent, folder):
    return mac.run(f"getfacl -Rsp {folder} | grep -c '^group:agent-{agent}:'", check=False).stdout.strip() != "0"


def new_folder(mac, name):
    mac.run(f"install -d -o tester -m 700 {SHARED}/{name}")
    return f"{SHARED}/{name}"


def test_a_deploy_and_a_removal_fail_until_the_entry_is_gone(lab, mac, deploy, failing):
    folder = new_folder(mac, "revoked")
    deploy({"writer": {"files": {"write": [folder]}}}, sandbox_only="writer")
    # This one inherits the entry, and is neither the owner's nor the agent's.
    mac.run(f"touch {folder}/by-root")
    with failing(STUCK):
        said = deploy({"writer": {}}, sandbox_only="writer", succeeds=False).text
        assert "writer is stopped" in said and f"could not be removed from {folder}" in said
        assert mac.broken("writer")
        assert f"could not be removed from {folder}" in remove(lab.name, ["writer"], succeeds=False).text
    assert entries_of(mac, "writer", folder)
    deploy({"writer": {}}, sandbox_only="writer")
    assert not entries_of(mac, "writer", folder)
    remove(lab.name, ["writer"], sandbox_purge=True)


def test_verify_takes_back_what_a_failed_deploy_granted(lab, mac, deploy, failing):
    folder = new_folder(mac, "unproved")
    deploy({"reader": {}}, sandbox_only="reader")
    with failing("(?s)sandbox-exec.*unproved.*/usr/bin/true"):
        said = deploy({"reader": {"files": {"read": [folder]}}}, sandbox_only="reader", succeeds=False).text
    assert "stays on its last good policy" in said and entries_of(mac, "reader", folder)
    with failing(STUCK):
        assert mac.broken("reader") == {"files.write"}
    assert not mac.broken("reader") and not entries_of(mac, "reader", folder)
    remove(lab.name, ["reader"], sandbox_purge=True)
