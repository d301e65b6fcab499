"""Removal from a fake Mac. These come last."""

from __future__ import annotations

from tests.lab.playbooks import remove

LEFT = """
grep -h 'agent[-_][^t]' /etc/passwd /etc/group; ls /run/fake-mac/jobs
find /Library/LaunchDaemons /usr/local/bin -name '*agent*'
getfacl -Rsp /Users | grep -E '(user|group):[^: ]+:'; find /Users -nouser; pgrep -af 'agent-sandbox _[a-z]'
grep -o 'aiagent[^"]*' /run/fake-mac/pf.json; pfctl -s info | grep Enabled
find /var/lib/agent-sandbox/ -mindepth 1 ! -name 'host.json*' ! -path '*/audit*'"""


def test_an_account_that_macos_will_not_delete_is_disabled_and_named(lab, mac, deploy, failing):
    deploy({"kept": {}})
    mac.confined("open('notes', 'w')", "kept")
    with failing("-delete /Users/agent-kept$", "DS Error: -14120 (eDSPermissionError)"):
        said = remove(lab.name, ["kept"]).text
    assert "macOS refused to delete the account agent-kept" in said and "sudo dscl . -delete /Users/agent-kept" in said
    assert mac.run("getent passwd agent-kept").stdout.endswith(":/usr/bin/false\n")
    assert mac.run("stat -c %U /var/lib/agent-sandbox/data/kept/service/home/notes").stdout == "root\n"
    mac.run("dscl . -delete /Users/agent-kept; dscl . -delete /Groups/agent-kept")


def test_nothing_is_left_after_the_last_agent(lab, mac):
    mac.confined("open('by-coder', 'w')", "coder")
    assert len(mac.run(LEFT, check=False).stdout.splitlines()) > 50
    assert remove(lab.name, "all", sandbox_purge=True).changed
    assert mac.run(LEFT, check=False).stdout == ""
    assert not remove(lab.name, "all", sandbox_purge=True).changed
