"""Works out the policy that would allow what an agent was refused, for `denials --suggest`."""

from __future__ import annotations

import re
import time

from .._core.platform import Platform
from .._model.forbidden import danger
from .._model.network.addresses import parse_address
from .._model.network.rules import (
    DEFAULT_PORT,
    PRIVATE,
    UNLISTED,
    Rules,
    RuleSet,
    clean_host,
    join_port,
)
from .._model.paths import clean_path
from .._model.plan import Plan
from .._status.denials import Denial
from .why import explain_path


def suggestions(platform: Platform, plan: Plan, hosts: list[Denial], files: list[Denial]) -> dict[str, list[str]]:
    """Only what is still refused, and what a rule would mend. Never what the policy denies or hides."""
    rules = Rules(plan["network"]["allow"], plan["network"]["deny"])
    # Allowed directly, these could be called with a stranger's key.
    brokered = {(terms["host"], terms["port"]) for terms in plan["network"]["credentials"].values()}
    wanted = set()
    for denial in hosts:
        host, port = clean_host(denial["host"] or ""), denial["port"]
        if host and denial["kind"] in ("lookup", "connect") and host != "localhost":
            if (host, port or DEFAULT_PORT) in brokered or rules.denies(host, port or DEFAULT_PORT):
                continue
            now = rules.decide(host, port, time.time())
            if now.reason == UNLISTED or (now.passes and not now.exact and denial["reason"].endswith(PRIVATE)):
                wanted.add((host, port))
    with_port = {host for host, port in wanted if port}
    # Plans of the first release lack the key.
    needless = RuleSet(plan["policy"]["network"].get("needless", ()))
    found: dict[str, list[str]] = {"allow": [], "needless": []}
    for host, port in sorted((host, port or DEFAULT_PORT) for host, port in wanted if port or host not in with_port):
        key = "needless" if needless.find(parse_address(host) or host, port) else "allow"
        found[key].append(join_port(host, None if port == DEFAULT_PORT else port))
    for access in ("read", "write"):
        found[access] = sorted(
            {
                path
                for denial in files
                if denial["access"] == access and (path := _grantable(platform, plan, denial["path"], access))
            }
        )
    return found


def _grantable(platform: Platform, plan: Plan, path: str, access: str) -> str | None:
    try:
        path = clean_path(path)
    except ValueError:
        return None
    # Pasted into an inventory, these would be run as a template on the controller.
    if re.search(r"\{[{%#]", path) or danger(path, access):
        return None
    return (
        path
        if explain_path(platform, plan, path)["access"] in ("none", "read" if access == "write" else "none")
        else None
    )


def suggestion_lines(name: str, found: dict[str, list[str]]) -> list[str]:
    lines = []
    for section, keys in (("network", ("allow",)), ("files", ("read", "write"))):
        if any(found[key] for key in keys):
            lines.append(f"    {section}:")
        for key in filter(found.get, keys):
            lines += [f"      {key}:", *(f"        - {_quoted(value)}" for value in found[key])]
    left_out = (
        [f"# Left out, as network.needless says that it works without: {', '.join(found['needless'])}"]
        if found["needless"]
        else []
    )
    if not lines:
        return ["# Nothing to suggest.", *left_out]
    return [
        "# The agent chose these. Add only what it should have.",
        "sandbox_agents:",
        f"  {_quoted(name)}:",
        *lines,
        *left_out,
    ]


def _quoted(text: str) -> str:
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text) + '"'
