from __future__ import annotations

from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.bounds import MAX_PATHS, MAX_RULES

from tests.lab.playbooks import deploy, remove


def test_an_agent_at_the_bounds_of_paths_and_rules_is_proved_and_runs(lab):
    folders = [f"/srv/many/{number}" for number in range(MAX_PATHS)]
    lab.run(f"install -d -o alice -m 0700 {' '.join(folders)}")
    rules = [f"host{number}.example" for number in range(MAX_RULES)]
    try:
        deploy(
            lab.name,
            {
                "large": {
                    "command": "sleep infinity",
                    "service": True,
                    "files": {"write": folders},
                    "network": {"allow": rules},
                }
            },
        )
        lab.run(
            f"agent-sandbox exec large -- sh -c 'touch {folders[-1]}/made && getent hosts {rules[-1]} && "
            "! getent hosts other.example'"
        )
        lab.run(f"test -e {folders[-1]}/made")
    finally:
        remove(lab.name, "all", sandbox_purge=True)
