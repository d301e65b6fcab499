"""An upgrade cuts no connection through a Mac's gateway, which gives way once it has none."""

from __future__ import annotations

import shlex

from tests.lab.agents import eventually, temporarily
from tests.lab.people import Person, ask
from tests.lab.upgrades import ECHO_SERVER, gateway_release, hang_up, hold_proxied_tunnel, install_earlier_program


def test_a_run_and_its_connection_outlast_an_upgrade(lab, deploy, policy):
    root = Person(lab, "root", "worker", "/")
    install_earlier_program(lab)
    # The proof calls the gateway, which then makes way for the earlier program's.
    lab.run("agent-sandbox verify worker", check=False)
    serve = f"systemd-run --unit=echo python3 -c {shlex.quote(ECHO_SERVER)} 8701"
    with temporarily(lab, serve, "systemctl stop echo"), root.in_background() as run:
        eventually(lambda: gateway_release(root) == "earlier" and lab.run("ss -Hltn sport = 8701").stdout)
        hold_proxied_tunnel(run, 8701)
        assert deploy(policy).changed
        assert (ask(run, "still"), gateway_release(root)) == ("still", "earlier")
        hang_up(run)
        eventually(lambda: gateway_release(root) == "current")
        run.communicate("exit 7\n")
        assert run.returncode == 7
