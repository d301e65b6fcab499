"""The few lines that tell an agent what it may reach and how to ask for more, and where the policy puts them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...module_utils._model.layout import INSIDE_HOME
from ...module_utils._model.network.login_rules import sites_of
from ...module_utils._model.network.push_rules import push_summary
from ...module_utils._model.network.rules import DEFAULT_PORT, join_port
from ...module_utils._model.paths import is_in_home
from .._policy.config_values import ConfigFiles
from .._policy.load import Policy

MARK = "@briefing@"
# Every request to the model pays for this text.
MOST_LISTED = 20
HELD = "- Your changes to files like `.envrc` wait for the user's `agent-sandbox accept`."
NO_WAY_AROUND = "- If something is refused, do not retry or look for a way around."
# Where a platform without mounts keeps the briefing's files that a tool is pointed to.
MOVED_TO = "/.agent-sandbox/briefing"


def _listed(entries: list[str]) -> str:
    """Quote as code: some tools take @name outside backticks for a file to include."""
    plain = [entry for entry in entries if entry.isprintable() and not {*entry} & {"`", "@"}][:MOST_LISTED]
    more = len(entries) - len(plain)
    return ", ".join([*(f"`{entry}`" for entry in plain), *([f"and {more} more"] if more else [])])


def briefing_text(policy: Policy, platform: str) -> str:
    """Name only what the agent is given. What is denied or hidden, who the users are, and the proxy stay untold."""
    settings = policy.settings
    network = settings["network"]
    requests = [rule for rule in network["allow"] if "://" in rule]
    allowed = [rule for rule in network["allow"] if "://" not in rule]
    allowed += [f"localhost:{port}" for port in network["host_ports"]]
    upstreams = [credential["upstream"] for credential in settings["credentials"].values()]
    brokered = {join_port(url["host"], None if url["port"] == DEFAULT_PORT else url["port"]) for url in upstreams}
    reach = (
        f"these hosts, on port 443 unless another is given: {_listed(allowed)}"
        if allowed
        else "only the hosts named here"
    )
    lines = [
        "You run in a sandbox, agent-sandbox. Its limits are deliberate, and you cannot change them from inside.",
        f"- You may reach {reach}. Other names fail to resolve.",
    ]
    if "learn_until" in network:
        lines.append(f"- Until {network['learn_until']}, other public hosts are allowed too.")
    if network["approvable"]:
        command = f"`agent-sandbox allow {policy.name} HOST`"
        lines.append(
            f"- For a host among {_listed(network['approvable'])}, ask the user to run {command} outside. "
            "It then works at once."
        )
    if brokered:
        how = "with the placeholders in your environment, which are replaced with the real keys for you"
        lines.append(f"- You may reach {_listed(sorted(brokered))} {how}.")
    if signed_in := sorted({host for login in settings["logins"].values() for host, _port in sites_of(login)}):
        lines.append(f"- You may reach {_listed(signed_in)} only with the user's own login.")
    for limit in sorted({push_summary(each["push"]) for each in settings["credentials"].values() if "push" in each}):
        also = "Open a pull request instead of merging or writing files through the forge's API."
        lines.append(f"- Your git key allows {_listed([limit])}. {also}")
    if requests:
        lines.append(f"- You may send these requests, where * is any text: {_listed(requests)}. Others there get 403.")
    lines += _linux_lines(policy) if platform == "Linux" else _lines_without_mounts(policy, platform)
    return "\n".join(lines) + "\n"


def _writable(policy: Policy, temp: str) -> str:
    files = policy.settings["files"]
    writable = ["your home", temp, *(["the checkout that you start in"] if files["workspaces"] else [])]
    return f"- You may write to {', '.join(filter(None, [*writable, _listed(files['write'])]))}."


def _readable(policy: Policy) -> str:
    paths = policy.settings["files"]["read"]
    return "- You may read the system's programs" + (f" and {_listed(paths)}." if paths else ".")


def _linux_lines(policy: Policy) -> Iterator[str]:
    if policy.settings["users"]:
        yield f"- To open a server of yours, the user runs `agent-sandbox forward {policy.name} PORT` outside."
    yield _writable(policy, "/tmp")
    if policy.settings["files"]["workspaces"]:
        yield (f"{HELD} If `sed -i`, `mv` or git finds one busy, write it in place, as with `git show REV:FILE >FILE`.")
    yield f"{_readable(policy)} Most other files are absent, and hidden ones read as empty."
    yield (
        f"{NO_WAY_AROUND} Run `agent-sandbox why HOST` (or `'METHOD URL'` or `/PATH`), or `agent-sandbox denials`, "
        "and tell the user what to ask the administrator for."
    )


def _lines_without_mounts(policy: Policy, platform: str) -> Iterator[str]:
    """These sandboxes have no agent-sandbox command inside."""
    yield "- Only programs that use `HTTPS_PROXY` reach the network."
    if platform == "Darwin" and policy.settings["users"]:
        yield "- The user can open a server of yours at `localhost`."
    yield _writable(policy, "`$TMPDIR` (not /tmp)" if platform == "Darwin" else "`%TEMP%`")
    if policy.settings["files"]["workspaces"]:
        yield HELD
    yield f"{_readable(policy)} Other files may be refused."
    yield f"{NO_WAY_AROUND} Tell the user, who can run `agent-sandbox denials {policy.name} --suggest` outside."


def _filled(content: Any, text: str, mark: str = MARK) -> Any:
    if isinstance(content, dict):
        return {name: _filled(item, text, mark) for name, item in content.items()}
    if isinstance(content, list):
        return [_filled(item, text, mark) for item in content]
    return content.replace(mark, text) if isinstance(content, str) else content


def with_briefing(policy: Policy, text: str) -> Policy:
    """Return the policy with the briefing's files and variables beneath its own, and `text` in place of each mark."""
    settings = policy.settings.copy()
    briefing, files = settings["briefing"], settings["files"]
    settings["files"] = {**files, "config": ConfigFiles().merge(_filled(briefing["files"], text), files["config"])}
    settings["environment"] = {**briefing["environment"], **settings["environment"]}
    return replace(policy, settings=settings)


def with_briefing_in_home(policy: Policy, notices: list[str]) -> Policy:
    """Return the policy for a platform that cannot show a file outside the home to one program alone.

    A file that the briefing's variables or other files name moves into the home. Any other needs a fallback.
    """
    settings = policy.settings.copy()
    files, variables = dict(settings["briefing"]["files"]), settings["briefing"]["environment"]
    for path in settings["briefing"]["files"]:
        if is_in_home(path) or path in settings["files"].get("config_fallback", {}):
            continue
        content, moved = files.pop(path), f"{INSIDE_HOME}{MOVED_TO}{path}"
        renamed = _filled([files, variables], moved, path)
        if renamed == [files, variables]:
            cause = "this system cannot show a file there, and files.config_fallback names no other place"
            notices.append(f"{policy.where}.briefing.files: {path} is left out, because {cause}.")
        else:
            files, variables = {**renamed[0], f"~{MOVED_TO}{path}": content}, renamed[1]
    settings["briefing"] = {"files": files, "environment": variables}
    return replace(policy, settings=settings)
