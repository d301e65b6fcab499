"""A right that the host's own sudoers gives an agent is taken away without editing that rule."""

from __future__ import annotations

from tests.lab.agents import Agent
from tests.lab.company import play
from tests.lab.hosts import Host


def test_sudo_rights_are_taken_away_and_the_hosts_rules_stay():
    look, may = "cat /etc/sudoers; grep -r . /etc/sudoers.d | sort; sudo -l -U alice", "sudo -l -U agent-other /bin/ls"
    before = {}
    play("deploy", "--limit=desk-*", sandbox_agents={"other": {}}, sandbox_only="other")
    for host in (Host("desk-1"), Host("desk-2")):
        host.run(
            f"cat >>/etc/sudoers && {may}",
            input="User_Alias BOTS = agent-other, alice\nBOTS ALL=(ALL) NOPASSWD: /bin/ls\n",
        )
        before[host] = host.run(look).stdout
        assert "NOPASSWD: /bin/ls" in Agent(host, "other").broken()["account.unprivileged"]

    play("deploy", "--limit=desk-*", sandbox_agents={"other": {}}, sandbox_only="other")
    for host, rules in before.items():
        assert host.run(may, check=False).returncode == 1
        host.run("visudo -cf /etc/sudoers && su alice -c 'sudo -n /bin/ls /root'")
        assert set(rules.splitlines()) < set(host.run(look).stdout.splitlines())

    play("remove", "--limit=desk-*", sandbox_only="other", sandbox_purge=True)
    assert {host: host.run(look).stdout for host in before} == before
