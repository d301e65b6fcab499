"""The second layer around an instance's network: pf anchors on its account. /etc/pf.conf is never touched."""

from __future__ import annotations

import os
import pwd
import re
from contextlib import AbstractContextManager

from ...._model.errors import SandboxError
from ...._model.macos.layout import PREFIX, RUNTIME, ports_of
from ...._model.network.port_block import LOCAL
from ...._model.plan import Plan
from ...._state.instances import instances_of
from ...._state.manifest import Manifest, runtime_folder
from ...._state.state_file import read_or_empty, write_record
from ...._system.commands import error_output, output, run
from ...._system.files import unlink
from ...._system.posix.locks import locked

# The stock main rules evaluate each direct child of com.apple.
HOOK = 'anchor "com.apple/*"'
TOKEN_RECORD = f"{RUNTIME}/pf-token.json"
UID_MAX = 2**31 - 1


def unavailable() -> str | None:
    """Return why pf would not evaluate our anchors, or None."""
    if re.search(f"^{re.escape(HOOK)}", output("pfctl", "-s", "rules", check=False), re.MULTILINE):
        return None
    remedy = "pfctl -f /etc/pf.conf loads Apple's"
    return f"pf's main rules lack {HOOK}, as when a VPN or firewall has replaced them ({remedy})"


def _anchors(number: int) -> tuple[str, str]:
    """pf evaluates anchors in the order of their names, so every instance's first comes before any second one."""
    return f"com.apple/{PREFIX}.0.{number}", f"com.apple/{PREFIX}.{number}"


def _record(number: int) -> str:
    return f"{RUNTIME}/pf-{number}.json"


def _pf_user(uid: int) -> str:
    """pfctl refuses a number from UID_MAX on, but takes a name. The proof's person has such a uid: that of nobody."""
    return str(uid) if uid < UID_MAX else pwd.getpwuid(uid).pw_name


def rules_texts(number: int, plan: Plan | None, person: int | None) -> list[str]:
    """Return the rules of the instance's two anchors. `person` is the uid of the person whose instance it is.

    Each rule names TCP or UDP: for other protocols pf ignores `user`, and the rule would hit the whole host.

    A connection on loopback passes pf twice. Going out, `user` is the client's account, and coming in, the server's.
    A tag that is set on the way out lets the second pass know both.
    """
    block = ports_of(number).ports
    gateway = f"on lo0 inet proto tcp from any to {LOCAL} port {block[0]}:{block[-1]}"
    loopback = "on lo0 proto tcp from any to any"
    published = plan["network"]["publish"] if plan and plan["launch"]["id"] == number else []
    reachable = [*plan["network"]["host_ports"], *published] if plan else []
    first = []
    second = [
        f"pass out quick {gateway} user {number}",
        f"block return out quick {gateway}",
        # Only launchd, which is root, may be the one that listens there.
        f"block return in quick {gateway} user > 0",
        *(f"pass out quick {loopback} port {port} user {number}" for port in reachable),
        *(f"pass in quick {loopback} port {port} user {number}" for port in published),
    ]
    if person is not None:
        own, persons = f"{PREFIX}.run.{number}", f"{PREFIX}.person.{person}"
        first = [
            f"pass in quick {loopback} user {number} tagged {own}",
            f"pass in quick {loopback} user {number} tagged {persons}",
            # This must come before the rule with which a service admits everybody to its published port.
            f"block return in quick {loopback} tagged {own}",
            # Not quick: it only marks the person's connections, and later rules still decide about them.
            f"pass out {loopback} user {_pf_user(person)} flags S/SA no state tag {persons}",
        ]
        second.append(f"pass out quick {loopback} user {number} tag {own}")
    second.append(f"block return quick proto {{ tcp, udp }} from any to any user {number}")
    return ["".join(f"{rule}\n" for rule in rules) for rules in (first, second)]


def _wanted(number: int, agent: str, plan: Plan | None) -> list[str]:
    # An instance's key ends with its person's uid.
    uids = (int(each.key.rpartition("-")[2]) for each in instances_of(agent) if each.number == number)
    return rules_texts(number, plan, next(uids, None))


def _loaded(number: int) -> str:
    return "".join(output("pfctl", "-a", anchor, "-s", "rules", check=False) for anchor in _anchors(number))


def _references() -> list[str]:
    return output("pfctl", "-s", "References", check=False).split()


def _is_held_on() -> bool:
    """Return True if pf is on and we hold a reference. Without one, it would go off with another program's."""
    token = read_or_empty(TOKEN_RECORD).get("token")
    return token in _references() and "Status: Enabled" in output("pfctl", "-s", "info")


def _is_current(number: int, agent: str, plan: Plan | None) -> bool:
    """pfctl shows rules in words of its own, so they are compared with what it showed when they were loaded."""
    record = read_or_empty(_record(number))
    return record.get("anchors") == _wanted(number, agent, plan) and record.get("shown") == _loaded(number)


def was_loaded(number: int) -> bool:
    """Return True if the anchors have been loaded since the last boot. Version 0.2.0 loaded only one."""
    return "anchors" in read_or_empty(_record(number))


def anchor_error(number: int, agent: str, plan: Plan | None) -> str | None:
    if not _is_current(number, agent, plan):
        return f"the pf anchor {' or '.join(_anchors(number))} is missing or was changed"
    return unavailable() if _is_held_on() else "pf is off"


def _lock() -> AbstractContextManager[object]:
    return locked(os.path.join(runtime_folder(), "pf.lock"))


def enforce(number: int, agent: str) -> None:
    """Load the anchor of the agent's plan in force."""
    with _lock():
        # Read under the lock, or a start that a deploy overtakes would load the old plan's rules over the new ones.
        plan = Manifest(agent).current
        if not _is_current(number, agent, plan):
            texts = _wanted(number, agent, plan)
            for anchor, text in zip(_anchors(number), texts):
                if text:
                    run("pfctl", "-a", anchor, "-f", "-", data=text.encode())
            # Only now: until the second anchor was replaced, it may have relied on the first.
            if not texts[0]:
                _flush(_anchors(number)[0])
            write_record(_record(number), {"anchors": texts, "shown": _loaded(number)})
        if not _is_held_on():
            done = run("pfctl", "-E")
            if not (token := re.search(rb"Token : ([0-9]+)", done.stderr + done.stdout)):
                raise SandboxError("pfctl -E gave no token, so pf may be off.")
            write_record(TOKEN_RECORD, {"token": token[1].decode()})


def _flush(anchor: str) -> None:
    # pfctl also fails for an anchor that was never loaded.
    done = run("pfctl", "-a", anchor, "-F", "rules", check=False)
    if output("pfctl", "-a", anchor, "-s", "rules", check=False).strip():
        raise SandboxError(f"The pf anchor {anchor} could not be emptied: {error_output(done)}")


def forget(number: int) -> None:
    with _lock():
        for anchor in reversed(_anchors(number)):
            _flush(anchor)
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
