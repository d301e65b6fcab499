"""Swaps an agent's placeholder for the real key."""

from __future__ import annotations

import binascii
import re
from collections.abc import Iterator
from typing import NamedTuple

from .http import Head
from .refusal import Refusal
from .rules import DEFAULT_PORT, join_port

# Any of these could carry a stranger's key, and so send the agent's data to that stranger's account.
AUTHENTICATION = re.compile(r"auth|cookie|credential|password|secret|(?:key|token|jwt)[\W\d_]*\Z", re.IGNORECASE)
HARMLESS = re.compile(r"idempotency.?key|(?:page|next|continuation|sync|pagination).?token|author(?!i[sz])", re.IGNORECASE)

# With these, a proxy in front of the upstream could take the key to another host or path.
REROUTING = re.compile(r"forwarded|x.forwarded.*|x.(?:original|rewrite).ur[il]")
# Headers that are lists, and the items that may stay. Connection names headers for a proxy to drop; a protocol can hold a key.
KEPT_ITEMS = {
    "connection": re.compile(r"close|keep-alive|upgrade", re.IGNORECASE),
    "sec-websocket-protocol": re.compile(r"(?!.*(?:auth|bearer|jwt|key|secret|token)).+", re.IGNORECASE),
}


class Credential(NamedTuple):
    variable: str
    host: str
    port: int
    path: str
    header: str
    prefix: str
    placeholder: str
    key: str

    def __repr__(self) -> str:
        return f"Credential({self.variable})"


def _authenticates(name: str) -> bool:
    return bool(AUTHENTICATION.search(HARMLESS.sub("", name)))


def _unquote(text: str) -> str:
    return re.sub(r"%([0-9A-Fa-f]{2})", lambda match: chr(int(match[1], 16)), text)


def _carries(value: str, placeholder: str) -> bool:
    if value[:6].lower() == "basic ":
        try:
            return placeholder in value or placeholder.encode() in binascii.a2b_base64(value[6:])
        except ValueError:
            pass
    return placeholder in value


def _without_unsafe_items(headers: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for name, value in headers:
        if not (kept := KEPT_ITEMS.get(name.lower())):
            yield name, value
        elif items := list(filter(kept.fullmatch, map(str.strip, value.split(",")))):
            yield name, ", ".join(items)


def authorise(head: Head, credential: Credential) -> Head:
    if not any(_carries(value, credential.placeholder) for _name, value in head.headers):
        raise Refusal(f"the request does not carry the placeholder of {credential.variable}", kind="credential", status=401)
    if head.method.upper() in ("TRACE", "TRACK", "CONNECT"):
        raise Refusal(f"{head.method.upper()} could reveal the key", kind="credential")
    path, mark, query = head.target.partition("?")
    segments = [segment.partition(";")[0] for segment in re.split(r"[/\\]", _unquote(path))]
    if not f"{path}/".startswith(f"{credential.path}/") or path.startswith("//") or "#" in path or ".." in segments:
        raise Refusal(f"the path is not beneath {credential.path}/", kind="credential")

    fields = [field for field in query.split("&") if not any(_authenticates(_unquote(part.partition("=")[0])) for part in field.split(";"))]
    replaced = ("host", credential.header.lower())
    headers = head.without(
        lambda name, value: name in replaced or REROUTING.fullmatch(name) or _authenticates(name) or _carries(value, credential.placeholder)
    )
    host = join_port(credential.host, credential.port).removesuffix(f":{DEFAULT_PORT}")
    return head._replace(
        target=f"{path}{mark if fields else ''}{'&'.join(fields)}",
        headers=[("Host", host), (credential.header, credential.prefix + credential.key), *_without_unsafe_items(headers)],
    )
