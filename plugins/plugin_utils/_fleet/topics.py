"""What the report says of each kind of problem and flag."""

from __future__ import annotations

from typing import NamedTuple

from ...module_utils._model.controls import CONTROLS


class Topic(NamedTuple):
    title: str
    meaning: str
    remedy: str


# In the order of the report, after the failed controls.
PROBLEMS = {
    "unproved": Topic(
        "No policy is in force",
        "The agent's last deploy did not pass its proof, so nothing of it starts.",
        "Run the deploy playbook, and fix the cause that it names.",
    ),
    "error": Topic(
        "Could not be checked",
        "The host answered, but not with a proof.",
        "Fix what the message names. The deploy playbook restores a missing or damaged program.",
    ),
    "unreachable": Topic(
        "Unreachable",
        "Nothing is known of these hosts' agents. They may be running.",
        "Bring the hosts back and run the report again, or take them out of the inventory.",
    ),
    "undeployed": Topic(
        "Never deployed",
        "The inventory gives these hosts agents, and they have none. Whatever runs there is not confined.",
        "Run the deploy playbook on them.",
    ),
    "missing": Topic(
        "In the policy, but not on the host",
        "The host has other agents, but not these.",
        "Run the deploy playbook, or take the agents out of the policy.",
    ),
    "differs": Topic(
        "Differs from the policy",
        "These agents are confined as deployed, but that is not what the inventory says now.",
        "Run the deploy playbook. With --check --diff, it shows what would change.",
    ),
    "stale": Topic(
        "No recent proof",
        "The last proof is more than two days old, is dated in the future, or is missing.",
        "Run the verify playbook, and see why the host's daily proof did not run.",
    ),
    "job_failed": Topic(
        "Last job failed",
        "The last scheduled job failed, timed out or did not run to its end. The agent's proof is a separate matter.",
        "On the host, agent-sandbox logs NAME has its output. The next job that succeeds clears this.",
    ),
}

FLAGS = {
    "halted": Topic("Stopped", "An emergency stop is in force.", "The resume playbook lifts it."),
    "held": Topic(
        "Host held",
        "All agents were stopped, and one that is deployed here later will not start.",
        "The resume playbook lifts it, if it is run for all agents.",
    ),
    "not_compared": Topic(
        "Partly compared",
        "The controller could not read these secrets, keys or code, so the host may have older ones.",
        "Give the report the vault's password and sandbox_root, as you give them to a deploy.",
    ),
    "learning": Topic(
        "Learning mode",
        "Every public name passes, and is logged.",
        "List the hosts that it needs, and remove network.learn_until.",
    ),
    "any_host": Topic(
        "Any host",
        "Every public name, or every address, is allowed.",
        "Replace that rule with the hosts that it needs.",
    ),
    "shared_git": Topic(
        "Shared git", "It can write hooks and settings that people's git then runs unconfined.", "Set git: private."
    ),
    "waiver": Topic(
        "Waiver",
        "The host cannot enforce a control, and the policy accepts that.",
        "Give the host what it lacks, and remove the waiver.",
    ),
    "unlisted": Topic(
        "Not in policy",
        "The host has an agent that the inventory does not give it.",
        "Add it to the policy, or deploy to remove it.",
    ),
}


def control_topic(control: str, result: str) -> Topic:
    """A host may have been deployed by a newer release than this one."""
    meaning = "This release of the collection does not know this control."
    remedy = "Run the deploy playbook, which restores what was changed on the host, and names what it cannot."
    if control in CONTROLS:
        meaning, remedy = CONTROLS[control].meaning, CONTROLS[control].remedy
    return Topic(f"{control} is {result}", meaning.replace("`", ""), remedy.replace("`", ""))
