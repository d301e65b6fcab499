"""An upgrade, or a restart of our units, ends no run and cuts no connection. The scenario `upgrade` has more."""

from __future__ import annotations

import shlex

import pytest

from tests.lab.agents import eventually, temporarily
from tests.lab.people import ask
from tests.lab.playbooks import deploy
from tests.lab.upgrades import gateway_release, hang_up, hold_model_stream, install_earlier_program

RESTART_ALL = "systemctl restart agent-sandbox.helper.service 'agent-sandbox.gateway@*.service'"
HELPER_PID = "systemctl show --value -p MainPID agent-sandbox.helper.service"
# A deploy looks here before /usr/bin.
SHIM = "/usr/sbin/systemctl"
LAST_WORK = """git commit -q --allow-empty -m Afterwards; echo new >.mcp.json; echo new >file
getent hosts unlisted.example; exit 7
"""


def test_a_run_and_a_stream_outlast_an_upgrade_and_restarts(lab, alice):
    work, streamer = alice.at("~/src/upgraded"), alice.at("~", "homebody")
    alice.bare("git init -q ~/src/upgraded; cd ~/src/upgraded; git commit -q --allow-empty -m Start")
    install_earlier_program(lab)
    with work.in_background() as run, streamer.in_background() as stream:
        hold_model_stream(stream)
        deploy(lab.name, {"unattended": {}})
        lab.run(RESTART_ALL)
        assert "refused" in lab.run("systemctl restart 'agent-sandbox-*.run.*.service'", check=False).stderr
        assert ask(stream, "still") == "still"
        assert (gateway_release(streamer), gateway_release(alice)) == ("earlier", "current")
        hang_up(stream)
        eventually(lambda: gateway_release(streamer) == "current")

        told = run.communicate(LAST_WORK)[1]
        assert run.returncode == 7, told
    assert "was refused unlisted.example" in told and "agent-sandbox accept" in told
    assert work.bare("git log -1 --format=%s; ls -A").stdout == "Afterwards\n.git\nfile\n"
    assert work.bare("agent-sandbox undo >/dev/null; git log -1 --format=%s; ls").stdout == "Start\n"
    alice.bare("rm -rf ~/src/upgraded ~/.agent-sandbox/upgraded-*")


@pytest.mark.thorough
def test_the_next_deploy_restarts_the_helper_if_a_killed_one_did_not(lab, alice):
    shim = '#!/bin/sh\n[ "$1" = try-restart ] && exec kill -9 $PPID\nexec /usr/bin/systemctl "$@"\n'
    alice.confined("true")
    before = lab.run(HELPER_PID).stdout
    lab.run("echo '# changed' >>/etc/systemd/system/agent-sandbox.helper.service")
    with temporarily(lab, f"printf %s {shlex.quote(shim)} | install /dev/stdin {SHIM}", f"rm {SHIM}"):
        deploy(lab.name, {"unattended": {}}, succeeds=False)
    assert lab.run(HELPER_PID).stdout == before
    deploy(lab.name, {"unattended": {}})
    assert lab.run(HELPER_PID).stdout != before
