"""Says how a host differs from its policy, in the same words for verify and for the report."""

from __future__ import annotations

from .play import Result
from .records import HostRecord, text


def mismatch(result: Result, agent: str) -> str | None:
    """Return how a deployed agent departs from the policy, or None if it does not."""
    expected = result.get("expected")
    # A variable that cannot be read may well list the agent.
    if expected is not None and agent not in expected and not result.get("unreadable"):
        return "It is deployed, but the policy does not list it or says state: absent. A deploy removes it."
    if names := result.get("differences", {}).get(agent):
        return f"What is deployed differs from the policy in: {', '.join(names)}. Deploy it."
    return None


def verify_failures(result: Result, named: list[str] | None) -> list[str]:
    """Return a line for each way in which the host's chosen agents are not those of its policy."""
    lines = [
        f"{variable} cannot be read, so agents may be missing. A deploy with --check says why."
        for variable in result["unreadable"]
    ]
    if result["policy_error"]:
        lines.append(result["policy_error"])
    if "deployed" not in result:
        return lines
    if missing := [name for name in result["expected"] or [] if name not in result["deployed"]]:
        lines.append(f"The policy has {', '.join(missing)}, but this host does not. Deploy it.")
    chosen = [name for name in result["deployed"] if named is None or name in named]
    return lines + [f"{name}: {how}" for name in chosen if (how := mismatch(result, name))]


def add_comparison(host: HostRecord, result: Result) -> None:
    """Amend a host's record, so that it passes in the report only if verify would pass it."""
    for agent in host["agents"]:
        if agent["status"] not in ("passed", "failed", "stale"):
            continue
        if names := result.get("not_compared", {}).get(agent["name"]):
            agent["flags"]["not_compared"] = text(f"The report could not compare {', '.join(names)}.")
        if how := mismatch(result, agent["name"]):
            agent["message"] = text(how)
            if agent["status"] == "passed":
                agent["status"] = "differs"
                host["status"] = "failed"
    if result.get("policy_error") and host["status"] in ("passed", "empty"):
        host["status"], host["message"] = "error", text(result["policy_error"])
