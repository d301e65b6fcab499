"""Reads the part of Seatbelt's language that the collection writes, and refuses any word outside its vocabulary."""

from __future__ import annotations

import re

# Each was found in public profiles that are in use, most of them in sandbox-runtime's.
OPERATIONS = {
    "default", "file-write-acl", "file-clone", "file-ioctl", "file-link", "file-read*", "file-read-data",
    "file-read-metadata", "file-read-xattr", "file-write*", "file-write-create", "file-write-data",
    "file-write-setugid", "file-write-unlink", "iokit-get-properties", "ipc-posix-sem", "ipc-posix-shm-read-data",
    "mach-lookup", "network-bind", "network-inbound", "network-outbound", "nvram*", "process-exec", "process-fork",
    "process-info*", "pseudo-tty", "signal", "sysctl-read", "system-fcntl", "system-socket",
    "ipc-posix-shm-read*", "user-preference-read",
}  # fmt: skip
FILTERS = {
    "extension", "fcntl-command", "global-name", "ipc-posix-name", "literal", "local", "path-ancestors", "regex",
    "remote", "require-all", "require-any", "require-not", "socket-domain", "socket-protocol", "subpath", "sysctl-name",
    "sysctl-name-prefix", "target", "vnode-type", "xpc-service-name-prefix", "file-mode", "ipc-posix-name-prefix",
    "local-name", "preference-domain",
}  # fmt: skip
# The regular expressions of those profiles: escaped punctuation, simple brackets, plain groups, choices, * and +.
REGEX = re.compile(
    r"\^(?:(?:\\[\\.^$*+?()\[\]{}|]|\[(?:\^/|0-9|[\w.])[\w.]*\]|\)|[^\\.^$*+?()\[\]{}|])[*+]?|[(|](?![|)]))*\$?"
)
FILE_TYPES = (["DIRECTORY"], ["REGULAR-FILE"])
TOKEN = re.compile(r'\s+|;[^\n]*|(#?"(?:[^"\\]|\\.)*"|[()]|[^\s()";]+)')


class Rejected(Exception):
    pass


def forms_of(text):
    stack, position = [[]], 0
    while position < len(text):
        if not (match := TOKEN.match(text, position)):
            raise Rejected(f"unreadable at {position}")
        position, token = match.end(), match[1]
        if token == "(":
            stack.append([])
        elif token == ")":
            if len(stack) == 1:
                raise Rejected("unbalanced )")
            stack[-2].append(stack.pop())
        elif token:
            stack[-1].append(token)
    if len(stack) > 1:
        raise Rejected("unbalanced (")
    return stack[0]


def _value(form, parameters):
    if isinstance(form, str):
        return form.removeprefix("#").strip('"')
    if form[0] != "param":
        return _filter(form, parameters)
    if (name := form[1].strip('"')) not in parameters:
        raise Rejected(f"no value for the parameter {name}")
    return parameters[name]


def _filter(form, parameters):
    if form[0] not in FILTERS:
        raise Rejected(f"unbound variable: {form[0]}")
    name, *values = form[0], *(_value(part, parameters) for part in form[1:])
    if name in ("literal", "subpath", "path-ancestors") and (
        not values[0].startswith("/") or len(values[0].encode()) > 1025
    ):
        raise Rejected(f"invalid path {values[0]!r}")
    if (name == "regex" and not REGEX.fullmatch(values[0])) or (name == "vnode-type" and values not in FILE_TYPES):
        raise Rejected(f"unknown syntax in ({name} {values[0]})")
    if (name == "require-not" and len(values) != 1) or not values:
        raise Rejected(f"wrong number of arguments to {name}")
    if (
        name in ("local", "remote")
        and values[0] != "unix-socket"
        and not re.fullmatch(r"(localhost|\*):([0-9]+|\*)", values[1])
    ):
        raise Rejected("host must be * or localhost in network address")
    return (name, *values)


def compile_profile(text, parameters):
    """Each rule as (allows, operations, filters, message)."""
    version, *forms = forms_of(text)
    if version != ["version", "1"]:
        raise Rejected("no version specified")
    rules = []
    for verb, *parts in forms:
        operations, lists = (
            [part for part in parts if isinstance(part, str)],
            [part for part in parts if not isinstance(part, str)],
        )
        if verb not in ("allow", "deny") or not operations or set(operations) - OPERATIONS:
            raise Rejected(f"unbound variable in ({verb} {' '.join(operations)})")
        message = next((part[2].strip('"') for part in lists if part[:2] == ["with", "message"]), None)
        rules.append(
            (
                verb == "allow",
                operations,
                [_filter(part, parameters) for part in lists if part[:2] != ["with", "message"]],
                message,
            )
        )
    return rules
