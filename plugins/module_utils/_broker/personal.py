"""The calls by which a person reads or changes their own stores. Root's own calls concern the service's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._model.approvals import REVOKED
from .._model.errors import SandboxError
from .._model.person import Person
from .._model.plan import Plan
from .._model.stores import PersonalSettings
from .._state.access import manifest_for
from .._state.audit import record_events
from .._state.stores import Stores
from . import approvals, keys, logins

Answer = dict[str, Any]
# Gives an instance's gateway these settings, if it runs. A gateway that does not confirm them is ended.
UpdateGateway = Callable[[str, PersonalSettings], None]

# By the first word of the call. Each is given the plan, the caller's stores and the words after the agent's name.
CALLS: dict[str, Callable[[Plan, Stores, list[str]], Answer]] = {
    "allow": approvals.allow,
    "revoke": approvals.revoke,
    "key-set": keys.set_key,
    "key-renew": keys.renew_key,
    "key-remove": keys.remove_key,
    "key-list": keys.list_keys,
}


def answer(
    answer_query: Callable[[list[str], Person | None], Answer],
    update_gateway: UpdateGateway,
    words: list[str],
    caller: Person | None,
) -> Answer:
    """Carry out `CALL NAME [ARGUMENT...]`. Any other words are a query, which changes nothing."""
    if not words or words[0] not in CALLS:
        return answer_query(words, caller)
    if len(words) < 2:
        raise SandboxError("The call names no agent.", "usage")
    call, agent, *arguments = words
    # Not only a proved plan: a person must be able to take a key or an approval back from an agent that is stopped.
    plan, stores = manifest_for(agent, caller).plans[-1], Stores.of(agent, caller)
    with stores.locked():
        before = stores.personal_settings()
        try:
            return CALLS[call](plan, stores, arguments)
        finally:
            # Also if the call failed after it wrote, or a revoked approval would stay in force. The instance is looked
            # up again, since the person's first run may have started meanwhile.
            if (after := stores.personal_settings()) != before and (instance := Stores.of(agent, caller).instance):
                update_gateway(instance, after)
                if after["logins"] != before["logins"]:
                    logins.erase_removed(stores)
            # A key's command renews it by itself, which is nobody's act.
            if call != "key-renew":
                _record_changes(agent, caller, before, after)


def _record_changes(agent: str, caller: Person | None, before: PersonalSettings, after: PersonalSettings) -> None:
    """Add the names of what changed to the audit trail, and never a key."""
    for site, approval in after["approvals"].items():
        if approval != before["approvals"].get(site):
            action = "revoked" if approval["until"] == REVOKED else "approved"
            record_events(
                "approval", {agent: {"action": action, "site": site, "until": approval["until"] or None}}, caller
            )
    for store in ("keys", "logins"):
        for name in {*before[store], *after[store]}:
            if after[store].get(name) != before[store].get(name):
                action = "set" if store == "keys" and name in after[store] else "removed"
                record_events("key", {agent: {"action": action, "name": name}}, caller)
