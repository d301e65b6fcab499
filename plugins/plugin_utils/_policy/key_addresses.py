"""Checks that each credential's key goes only to the upstream that it was given for.

Layers merge key by key, so a higher one could otherwise change `upstream` and inherit a key that was meant for
another server. A key belongs to the upstream in force in the layer that gives it or, if there is none yet, to the
first one that a higher layer names.
"""

from __future__ import annotations

from typing import Any

from ...module_utils._gateway.rules import DEFAULT_PORT, join_port
from .presets import Fragment
from .problems import Problems

Url = dict[str, Any]


class _History:
    """What each layer says about one credential. Layers are numbered from the lowest."""

    def __init__(self, name: str, layers: list[Fragment]) -> None:
        self.name = name
        self._terms = [layer.get("credentials", {}).get(name, {}) for layer in layers]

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
        return None if f"{final}/".startswith(f"{then}/") else (then, final)


def _text(url: Url) -> str:
    return f"https://{join_port(url['host'], url['port']).removesuffix(f':{DEFAULT_PORT}')}{url['path']}"


def _own_key_error(credential: _History) -> str | None:
    if move := credential.move_since(credential.last_layer_with("value")):
        return (
            f"a higher layer changes it to {move[1]}, but the key comes from a lower one, where it is for {move[0]}. "
            "Give value and upstream together on the agent"
        )
    return None


def _borrowed_key_error(borrower: _History, lender: _History) -> str | None:
    borrowed_at = borrower.last_layer_with("value_from")
    if move := borrower.move_since(max(borrowed_at, lender.last_layer_with("value"))):
        return (
            f"a higher layer changes it to {move[1]}, but the key of {lender.name} was lent for {move[0]}. "
            "Give upstream together with value or value_from on the agent"
        )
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
