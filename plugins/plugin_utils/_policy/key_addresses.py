"""Checks that each credential's key goes only to the upstream that it was given for.

Layers merge key by key, so a higher one could otherwise change `upstream` and inherit a key that was meant for
another server. A key belongs to the upstream in force in the layer that gives it or, if there is none yet, to the
first one that a preset names. The agent's own layer never chooses the upstream for a key from a lower layer.
"""

from __future__ import annotations

from typing import Any

from ...module_utils._model.network.rules import DEFAULT_PORT, join_port
from .presets import Fragment
from .problems import Problems

Url = dict[str, Any]


class _History:
    """What each layer says about one credential. Layers are numbered from the lowest."""

    def __init__(self, name: str, layers: list[Fragment]) -> None:
        self.name = name
        self._terms = [layer.get("credentials", {}).get(name, {}) for layer in layers]
        self.agents_layer = len(layers) - 1

    def upstream_at(self, layer: int) -> str | None:
        """Return the upstream in force at that layer, or None if there is none yet."""
        number = max((number for number in range(layer + 1) if "upstream" in self._terms[number]), default=None)
        return None if number is None else _text(self._terms[number]["upstream"])

    def upstream_chosen_by_agent(self) -> str | None:
        """Return the upstream if the agent's own layer is the only one that names any."""
        return None if self.upstream_at(self.agents_layer - 1) else self.upstream_at(self.agents_layer)

    def last_layer_with(self, key: str) -> int:
        """Return -1 if no layer sets the key."""
        return max((number for number, terms in enumerate(self._terms) if key in terms), default=-1)

    def move_since(self, layer: int) -> tuple[str, str] | None:
        """Return the upstream at that layer and the final one, unless the final one is the same or lies beneath it."""
        given = [(number, terms["upstream"]) for number, terms in enumerate(self._terms) if "upstream" in terms]
        if not given:
            return None
        in_force = [url for number, url in given if number <= layer]
        then, final = _text(in_force[-1] if in_force else given[0][1]), _text(given[-1][1])
        return None if _is_within(final, then) else (then, final)


def _is_within(url: str, outer: str) -> bool:
    return f"{url}/".startswith(f"{outer}/")


def _text(url: Url) -> str:
    return f"https://{join_port(url['host'], url['port']).removesuffix(f':{DEFAULT_PORT}')}{url['path']}"


def _own_key_error(credential: _History) -> str | None:
    given_at = credential.last_layer_with("value")
    if given_at < credential.agents_layer and (chosen := credential.upstream_chosen_by_agent()):
        return (
            f"the agent names {chosen}, but the key comes from a lower layer, which names no upstream for it. "
            "Give value and upstream together, on the agent or in that layer"
        )
    if move := credential.move_since(given_at):
        return (
            f"a higher layer changes it to {move[1]}, but the key comes from a lower one, where it is for {move[0]}. "
            "Give value and upstream together on the agent"
        )
    return None


def _borrowed_key_error(borrower: _History, lender: _History) -> str | None:
    borrowed_at, given_at = borrower.last_layer_with("value_from"), lender.last_layer_with("value")
    remedy = f"Give {borrower.name} a value on the agent, or name its upstream in a preset or beside the key"
    if given_at < borrower.agents_layer and (chosen := borrower.upstream_chosen_by_agent()):
        lenders_upstream = lender.upstream_at(lender.agents_layer)
        if not (lenders_upstream and _is_within(chosen, lenders_upstream)):
            return f"the agent names {chosen}, but the key of {lender.name} comes from a lower layer. {remedy}"
    # A value_from on the agent does not make a lower layer's key the agent's to send elsewhere.
    if move := borrower.move_since(max(given_at, min(borrowed_at, borrower.agents_layer - 1))):
        return f"a higher layer changes it to {move[1]}, but the key of {lender.name} was lent for {move[0]}. {remedy}"
    # The lender's key is now for another server, and the borrower would still take it to the old one's partner.
    move = lender.move_since(borrowed_at)
    if move and borrower.last_layer_with("upstream") < lender.last_layer_with("upstream"):
        return (
            f"it would get the key of {lender.name}, whose upstream a higher layer changes to {move[1]}. "
            f"Give {borrower.name} its upstream there too, or a value of its own"
        )
    return None


def check_key_addresses(layers: list[Fragment], credentials: Fragment, where: str, problems: Problems) -> None:
    """`credentials` is the result of merging `layers`."""
    histories = {name: _History(name, layers) for name in credentials}
    errors = {name: _own_key_error(histories[name]) for name, terms in credentials.items() if "value" in terms}
    # A lender's own error is reported once, and not again for each credential that borrows from it.
    lenders = {name for name, error in errors.items() if not error}
    for name, terms in credentials.items():
        if "value" not in terms and terms.get("value_from") in lenders:
            errors[name] = _borrowed_key_error(histories[name], histories[terms["value_from"]])
    for name, error in errors.items():
        if error:
            problems.add(f"{where}.credentials.{name}.upstream", error)
