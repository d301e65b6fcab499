"""Swaps an agent's placeholder for the real key.

The rest of a request passes as it was written, or the whole request is refused with the reason.
"""

from __future__ import annotations

import binascii
import contextlib
import re
from collections.abc import Collection

from .._model.network.personal_keys import set_command
from .._model.network.requests import REROUTING, unquote
from .._model.network.rules import DEFAULT_PORT, LOCAL_NAMES, join_port
from .._model.network.settings import Credential
from .._model.network.url_paths import escaped, readings
from .http import Head, parse_authority, split_list
from .key_fields import KEY_PROTOCOL, could_name_key, is_routing_cookie
from .refusal import Refusal

FRAMING = ("host", "content-length", "transfer-encoding")
WITHHELD_COOKIE = "Agent-Sandbox-Withheld-Cookie"
LONGEST_SHOWN_NAME = 40


def authorise(head: Head, credential: Credential, other_placeholders: Collection[str] = ()) -> Head:
    """Return the request for the upstream. `other_placeholders` are the agent's too, so they are dropped quietly."""
    if not carries_placeholder(head, credential):
        raise lacks_placeholder(credential)
    if not credential.key:
        raise lacks_key(credential)
    if head.method.upper() in ("TRACE", "TRACK", "CONNECT"):
        raise _refusal(f"{head.method.upper()} could reveal the key")
    if not is_beneath(head.target, credential):
        raise _refusal(f"the path is not beneath {credential.path}/")
    head = without_login(head, credential, other_placeholders)
    own = credential.header.lower()
    # If the key is itself a cookie, it joins the others: a request may have only one Cookie header.
    key = "; ".join([credential.prefix + credential.key, *filter(None, head.values(own))])
    host, *headers = head.without(lambda name, _value: name == own)
    return head._replace(headers=[host, (credential.header, key), *headers])


def carries_placeholder(head: Head, credential: Credential) -> bool:
    wanted, fields = [credential.placeholder], head.target.partition("?")[2].split("&")
    in_header = any(_contains_placeholder(value, wanted) for _name, value in head.headers)
    return in_header or any(_is_placeholder_field(field, wanted) for field in fields)


def lacks_placeholder(credential: Credential) -> Refusal:
    reason = f"the request does not carry the placeholder of {credential.variable}"
    return Refusal(reason, kind="credential", status=401)


def lacks_key(credential: Credential) -> Refusal:
    """This is no 401, which git would answer by asking for a password, and not show."""
    if not (personal := credential.personal):
        return _refusal(f"the key of {credential.variable} is missing. Deploy again")
    remedy = f"Ask the user, or for a service root, to run outside the sandbox: {set_command(personal)}"
    return _refusal(f"no key was given for {personal['upstream']}. {remedy}")


def without_login(
    head: Head, credential: Credential, other_placeholders: Collection[str], is_query_trusted: bool = False
) -> Head:
    """Return the request without any placeholder, and with Host first. Refuse it if it could carry another key."""
    path, mark, query = head.target.partition("?")
    placeholders = {credential.placeholder, *other_placeholders}
    fields = [field for field in (query.split("&") if mark else []) if not _is_placeholder_field(field, placeholders)]
    if not is_query_trusted and (suspects := key_fields("&".join(fields))):
        raise _another_key("query field", suspects[0][0])
    headers = []
    for name, value in head.headers:
        if name.lower() == "host":
            _check_host(value, credential)
        elif (rest := _without_placeholder(name, value, credential, placeholders)) is not None:
            _check_header(name, rest, credential)
            headers.append((name, rest))
    host = join_port(credential.host, credential.port).removesuffix(f":{DEFAULT_PORT}")
    target = f"{path}?{'&'.join(fields)}" if fields else path
    return head._replace(target=target, headers=[("Host", host), *headers])


def check_trailer(name: str, value: str, credential: Credential) -> None:
    # Some servers read trailers as further headers.
    if name.lower() in FRAMING:
        raise _refusal(f"{name} cannot be a trailer")
    _check_header(name, value, credential)


def answer_header(name: str, value: str) -> tuple[str, str]:
    """Replace a cookie that could be a login with a header that only names it.

    A client would send the cookie back, and be refused from then on. Accepting it is not safe either: the agent could
    log in to somebody else's account with a form, and then use that session. And a session that the real key opened is
    worth as much as the key.
    """
    cookie = value.partition(";")[0].strip()
    if name.lower() == "set-cookie" and not is_routing_cookie(cookie):
        named = cookie.partition("=")[0] if "=" in cookie else ""
        # A long name is left out and not cut short, since a key that is cut in two is no longer overwritten.
        return WITHHELD_COOKIE, _printable_name(named) if len(named) <= LONGEST_SHOWN_NAME else ""
    return name, value


def _check_header(name: str, value: str, credential: Credential) -> None:
    """Refuse a header or trailer that could bring another key along, or take ours elsewhere."""
    lower = name.lower()
    if lower == "cookie":
        for cookie in split_list(value, ";"):
            if not is_routing_cookie(cookie):
                raise _another_key("cookie", cookie.partition("=")[0])
    elif lower == "sec-websocket-protocol":
        if KEY_PROTOCOL.search(value):
            raise _another_key("header", name)
    elif lower == "connection":
        for option in split_list(value.lower()):
            if option in (*FRAMING, credential.header.lower()):
                raise _refusal(f"Connection asks proxies to drop {option}. Leave that out")
    elif REROUTING.fullmatch(lower):
        raise _refusal(f"the header {_printable_name(name)} could take the key elsewhere. Leave it out")
    elif value and _is_key_header(name, credential):
        raise _another_key("header", name)


def is_beneath(target: str, credential: Credential) -> bool:
    path = target.partition("?")[0]
    segments = [segment.partition(";")[0] for segment in re.split(r"[/\\]", unquote(path))]
    is_plain = not (path.startswith("//") or "#" in path or ".." in segments)
    if credential.path:
        # A server that decodes twice, or trims spaces, may find a way up that the first test does not.
        try:
            readings(escaped(path))
        except ValueError:
            return False
    return is_plain and f"{path}/".startswith(f"{credential.path}/")


def _check_host(value: str, credential: Credential) -> None:
    if value and (host := parse_authority(value)[0]) not in (*LOCAL_NAMES, credential.host):
        raise _refusal(f"Host names {host}, but {credential.variable} leads only to {credential.host}")


def key_fields(query: str) -> list[tuple[str, str]]:
    """Return the names and values of the query's fields that could be a key."""
    # Some servers also start a new field at a semicolon.
    fields = (part.partition("=") for part in re.split("[&;]", query))
    return [(name, value) for name, _equals, value in fields if value and could_name_key(unquote(name))]


def _is_placeholder_field(field: str, placeholders: Collection[str]) -> bool:
    name, _equals, value = field.partition("=")
    return unquote(value) in placeholders and could_name_key(unquote(name))


def _is_key_header(name: str, credential: Credential) -> bool:
    # CGI and similar interfaces read an underscore as a hyphen.
    return could_name_key(name) or name.lower().replace("_", "-") == credential.header.lower().replace("_", "-")


def _without_placeholder(name: str, value: str, credential: Credential, placeholders: Collection[str]) -> str | None:
    """Return what is left of a header once the client's login is taken out, or None if that was all of it."""
    if not _contains_placeholder(value, placeholders):
        return value
    if name.lower() == "cookie":
        return (
            "; ".join(cookie for cookie in split_list(value, ";") if not _contains_placeholder(cookie, placeholders))
            or None
        )
    if name.lower() == "sec-websocket-protocol":
        kept: list[str] = []
        for protocol in split_list(value):
            if not _contains_placeholder(protocol, placeholders):
                kept.append(protocol)
            elif kept and KEY_PROTOCOL.fullmatch(kept[-1]):
                kept.pop()  # The "token" of "token, KEY".
        return ", ".join(kept) or None
    # In any other header it is a login only if it stands alone, or after a scheme such as Bearer.
    words = value.split()
    is_login = len(words) <= 2 and (words[-1] in placeholders or words[0].lower() == "basic")
    return None if is_login or _is_key_header(name, credential) else value


def _contains_placeholder(value: str, placeholders: Collection[str]) -> bool:
    if value[:6].lower() == "basic ":
        with contextlib.suppress(ValueError):
            value += binascii.a2b_base64(value[6:]).decode("latin-1")
    return any(placeholder in value for placeholder in placeholders)


def _printable_name(name: str) -> str:
    """Make a name that the other side chose safe to print."""
    return re.sub(r"[^!-~]", "?", name[:LONGEST_SHOWN_NAME])


def _refusal(reason: str) -> Refusal:
    return Refusal(reason, kind="credential")


def _another_key(what: str, name: str) -> Refusal:
    return _refusal(f"the {what} {_printable_name(name)} could carry a key other than the placeholder. Leave it out")
