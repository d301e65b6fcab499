"""Takes controls away in the fakes. Each must go red, and refuse the launch."""

from __future__ import annotations

import json

import pytest


def strip(path):
    return lambda lists: lists.pop(path.lower())


def void_local_rules(settings):
    settings["policy_state"] = 1


def join_administrators(users):
    users["agent-plain"]["Groups"].append("Administrators")


def open_to_users(path):
    return lambda lists: lists.update(
        {path: {"owner": "S-1-5-32-544", "protected": False, "entries": [[True, 3, 0x1301BF, "S-1-5-32-545"]]}}
    )


def broken(windows):
    (report,) = json.loads(windows.sandbox("verify", "--json", "plain").stdout)["agents"]
    return {
        control["id"]: " ".join(control["evidence"]) for control in report["controls"] if control["result"] == "broken"
    }


def test_a_profile_that_was_shared_and_secrets_that_were_opened_go_red(windows):
    """First, because the probe of an administrator writes in the code folder, which outdates the service."""

    def share(lists):
        for path in ("c:\\users\\bob", "c:\\programdata\\agent-sandbox\\agents\\plain\\secrets.json"):
            open_to_users(path)(lists)

    with windows.changed("lists", share):
        assert set(broken(windows)) == {"files.profiles", "secrets.private"}


@pytest.mark.parametrize(
    ("table", "change", "control", "evidence"),
    [
        ("settings", void_local_rules, "network.direct", "Group Policy voids local firewall rules"),
        ("filters", dict.clear, "network.direct", "connect to a port on the host's loopback, which must be refused"),
        ("lists", strip("C:\\Windows\\Temp"), "files.write", "make a file in C:\\windows\\Temp, which must be refused"),
        ("users", join_administrators, "account.unprivileged", "has the built-in group Administrators"),
    ],
    ids=["group policy", "filters", "shared folder", "group"],
)
def test_a_missing_control_goes_red_and_starts_nothing(windows, table, change, control, evidence):
    with windows.changed(table, change):
        assert evidence in broken(windows)[control]
        refused = windows.sandbox("exec", "plain", "--", "python", "-c", "print('ran')")
    assert (refused.returncode, refused.stdout) == (125, "")
