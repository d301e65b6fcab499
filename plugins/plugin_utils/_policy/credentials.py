"""Settles which credentials are active, and parts their keys from the settings."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

from ...module_utils._model.network.settings import MAX_CREDENTIALS
from .presets import Fragment
from .problems import Problems, suggest

BRANCHES = ("with_key", "without_key")


def key_name(owner: str, url: dict[str, Any]) -> str:
    return f"{owner} for {url['host']}"


def _key_of(name: str, credentials: Fragment) -> str | None:
    terms = credentials[name]
    return terms.get("value") or credentials.get(terms.get("value_from"), {}).get("value") or None


def _lacking(name: str, credentials: Fragment) -> list[str]:
    terms = credentials[name]
    needs = {
        "value": _key_of(name, credentials),
        "upstream": "upstream" in terms,
        "url_variable": "url_variable" in terms or terms.get("git"),
    }
    return [key for key, given in needs.items() if not given]


def with_branches(layers: list[Fragment], credentials: Fragment) -> Iterator[Fragment]:
    """Each layer, and then what it says for each credential being active or not. A later layer beats both."""
    for layer in layers:
        yield layer
        for name, terms in layer.get("credentials", {}).items():
            yield terms.get("with_key" if _key_of(name, credentials) else "without_key", {})


def check_credentials(settings: Fragment, own: Fragment, where: str, problems: Problems) -> None:
    credentials = settings["credentials"]
    # An agent that only adds to a branch, or borrows a key, does not insist on having one.
    insisted = [
        name for name, terms in own.get("credentials", {}).items() if not terms.keys() & {*BRANCHES, "value_from"}
    ]
    active = {name: terms for name, terms in credentials.items() if _key_of(name, credentials) or name in insisted}
    if len(active) > MAX_CREDENTIALS:
        problems.add(
            f"{where}.credentials", f"{len(active)} are more than the {MAX_CREDENTIALS} allowed. Split the agent"
        )
    lenders = [name for name, terms in credentials.items() if "value_from" not in terms]
    for name, terms in credentials.items():
        if "value_from" in terms and terms["value_from"] not in lenders:
            # Not shown, since a key that is put here by mistake can pass for a name.
            remedy = suggest(terms["value_from"], lenders)
            problems.add(
                f"{where}.credentials.{name}.value_from",
                f"its value is not a credential with a key of its own. {remedy}",
            )
    taken = {**dict.fromkeys(settings["environment"], "environment"), **dict.fromkeys(settings["secrets"], "secrets")}
    for name, terms in active.items():
        if missing := _lacking(name, credentials):
            problems.add(
                f"{where}.credentials.{name}",
                f"it has no {' and no '.join(missing)}. Add {'it' if len(missing) == 1 else 'them'}",
            )
        if "username" in terms and "prefix" in terms:
            problems.add(
                f"{where}.credentials.{name}",
                "it has a username, which means Basic authentication, and a prefix. Keep one of the two",
            )
        for variable in filter(None, (terms.get("placeholder_variable", name), terms.get("url_variable"))):
            if variable in taken:
                problems.add(
                    f"{where}.credentials.{name}",
                    f"its variable {variable} is also set by {taken[variable]}. Keep one of the two",
                )
            taken[variable] = f"credentials.{name}"


def take_keys(settings: Fragment) -> dict[str, str]:
    """Takes the keys out of `settings`, and with them credentials that are inactive or incomplete."""
    credentials, keys = settings["credentials"], {}
    active = {name: terms for name, terms in credentials.items() if not _lacking(name, credentials)}
    for name, terms in active.items():
        key = _key_of(name, credentials) or ""
        keys[key_name(name, terms["upstream"])] = (
            base64.b64encode(f"{terms['username']}:{key}".encode()).decode() if "username" in terms else key
        )
    settings["credentials"] = {
        name: {key: item for key, item in terms.items() if key not in ("value", *BRANCHES)}
        for name, terms in active.items()
    }
    return keys
