"""Removal undoes exactly what was made, and keeps the data unless purged."""

from __future__ import annotations

import pytest

from tests.lab.agents import STATE, Agent
from tests.lab.playbooks import deploy, remove

KEPT = {f"{STATE} root root 700", f"{STATE}/host.json root root 600", f"{STATE}/host.json.copy root root 600"}


def test_purging_leaves_only_the_record_of_used_ids(fresh, worker, policy, snapshot):
    before = snapshot()
    deploy(fresh.name, {"worker": policy, "other": {}})
    assert "sandbox_only" in remove(fresh.name, None, succeeds=False).text
    deployed = snapshot()
    assert remove(fresh.name, "all", "--check", "--diff", sandbox_purge=True).changed
    assert snapshot() == deployed

    with worker.in_background("setsid sleep 300 & ln -s /srv/docs ~/link; mkdir -p ~/a/b; chmod 0 ~/a"):
        remove(fresh.name, ["worker"], sandbox_purge=True)
    Agent(fresh, "other").run("true", check=True)
    remove(fresh.name, "all", sandbox_purge=True)
    assert snapshot() ^ before == KEPT
    assert not remove(fresh.name, "all", sandbox_purge=True).changed


@pytest.mark.thorough
def test_kept_data_goes_to_root_and_comes_back_under_a_new_id(fresh, worker, policy):
    deploy(fresh.name, {"worker": policy})
    first_id = fresh.run(f"id -u {worker.account}").stdout
    worker.sh(
        'cd "$SANDBOX_DATA"; mkdir deep; echo kept >deep/file; ln -s /srv/docs link; ln -s /etc/shadow shadow',
        check=True,
    )

    absent = {"worker": {**policy, "state": "absent"}}
    assert deploy(fresh.name, absent).changed
    assert fresh.run(f"id {worker.account}", check=False).returncode == 1
    assert fresh.run(f"cat {worker.data}/deep/file; find {STATE} ! -user root -o ! -group root").stdout == "kept\n"
    assert not deploy(fresh.name, absent).changed

    deploy(fresh.name, {"worker": policy})
    assert fresh.run(f"id -u {worker.account}").stdout != first_id
    worker.sh('echo more >>"$SANDBOX_DATA/deep/file"', check=True)
    assert fresh.run("stat -c %U /srv/docs /srv/docs/file /etc/shadow").stdout == "alice\nalice\nroot\n"

    remove(fresh.name, "worker")
    assert deploy(fresh.name, {"worker": {"state": "absent", "purge": True}}).changed
    assert fresh.run(f"ls {worker.data}", check=False).returncode != 0
