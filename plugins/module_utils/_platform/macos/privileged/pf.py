"""The second layer around an instance's network: a pf anchor on its account. /etc/pf.conf is never touched."""

from __future__ import annotations

import os
import re
from contextlib import AbstractContextManager

from ...._model.errors import SandboxError
from ...._model.macos.layout import PREFIX, RUNTIME, ports_of
from ...._model.network.port_block import LOCAL
from ...._model.plan import Plan
from ...._state.manifest import Manifest, runtime_folder
from ...._state.state_file import read_or_empty, write_record
from ...._system.commands import error_output, output, run
from ...._system.files import unlink
from ...._system.posix.locks import locked

# The stock main rules evaluate each direct child of com.apple.
HOOK = 'anchor "com.apple/*"'
TOKEN_RECORD = f"{RUNTIME}/pf-token.json"


def unavailable() -> str | None:
    """Return why pf would not evaluate our anchors, or None."""
    if re.search(f"^{re.escape(HOOK)}", output("pfctl", "-s", "rules", check=False), re.MULTILINE):
        return None
    remedy = "pfctl -f /etc/pf.conf loads Apple's"
    return f"pf's main rules lack {HOOK}, as when a VPN or firewall has replaced them ({remedy})"


def _anchor(number: int) -> str:
    return f"com.apple/{PREFIX}.{number}"


def _record(number: int) -> str:
    return f"{RUNTIME}/pf-{number}.json"


def rules_text(number: int, plan: Plan | None) -> str:
    """Each rule names TCP or UDP: for other protocols pf ignores `user`, and the rule would hit the whole host."""
    block = ports_of(number).ports
    gateway = f"on lo0 inet proto tcp from any to {LOCAL} port {block[0]}:{block[-1]}"
    published = plan["network"]["publish"] if plan and plan["launch"]["id"] == number else []
    reachable = [*plan["network"]["host_ports"], *published] if plan else []
    rules = [
        f"pass out quick {gateway} user {number}",
        f"block return out quick {gateway}",
        # Only launchd, which is root, may be the one that listens there.
        f"block return in quick {gateway} user > 0",
        *(f"pass out quick on lo0 proto tcp from any to any port {port} user {number}" for port in reachable),
        *(f"pass in quick on lo0 proto tcp from any to any port {port} user {number}" for port in published),
        f"block return quick proto {{ tcp, udp }} from any to any user {number}",
    ]
    return "\n".join([*rules, ""])


def _loaded(number: int) -> str:
    return output("pfctl", "-a", _anchor(number), "-s", "rules", check=False)


def _references() -> list[str]:
    return output("pfctl", "-s", "References", check=False).split()


def _is_held_on() -> bool:
    """Return True if pf is on and we hold a reference. Without one, it would go off with another program's."""
    token = read_or_empty(TOKEN_RECORD).get("token")
    return token in _references() and "Status: Enabled" in output("pfctl", "-s", "info")


def _is_current(number: int, plan: Plan | None) -> bool:
    """pfctl shows rules in words of its own, so they are compared with what it showed when they were loaded."""
    record = read_or_empty(_record(number))
    return record.get("rules") == rules_text(number, plan) and record.get("shown") == _loaded(number)


def was_loaded(number: int) -> bool:
    """Return True if the anchor has been loaded since the last boot."""
    return os.path.exists(_record(number))


def anchor_error(number: int, plan: Plan | None) -> str | None:
    if not _is_current(number, plan):
        return f"the pf anchor {_anchor(number)} is missing or was changed"
    return unavailable() if _is_held_on() else "pf is off"


def _lock() -> AbstractContextManager[object]:
    return locked(os.path.join(runtime_folder(), "pf.lock"))


def enforce(number: int, agent: str) -> None:
    """Load the anchor of the agent's plan in force."""
    with _lock():
        # Read under the lock, or a start that a deploy overtakes would load the old plan's rules over the new ones.
        plan = Manifest(agent).current
        if not _is_current(number, plan):
            run("pfctl", "-a", _anchor(number), "-f", "-", data=(rules := rules_text(number, plan)).encode())
            write_record(_record(number), {"rules": rules, "shown": _loaded(number)})
        if not _is_held_on():
            done = run("pfctl", "-E")
            if not (token := re.search(rb"Token : ([0-9]+)", done.stderr + done.stdout)):
                raise SandboxError("pfctl -E gave no token, so pf may be off.")
            write_record(TOKEN_RECORD, {"token": token[1].decode()})


def forget(number: int) -> None:
    with _lock():
        # pfctl also fails for an anchor that was never loaded.
        done = run("pfctl", "-a", _anchor(number), "-F", "rules", check=False)
        if _loaded(number).strip():
            raise SandboxError(f"The pf anchor {_anchor(number)} could not be emptied: {error_output(done)}")
        unlink(_record(number))


def release_reference() -> None:
    """pf stays on if anybody else has asked for it."""
    with _lock():
        if token := read_or_empty(TOKEN_RECORD).get("token"):
            done = run("pfctl", "-X", token, check=False)
            if token in _references():
                raise SandboxError(
                    f"The reference {token} that keeps pf on could not be released: {error_output(done)}"
                )
        unlink(TOKEN_RECORD)
