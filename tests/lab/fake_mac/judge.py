"""Our model of Seatbelt's decisions: the last matching rule wins, but an exact operation beats a wildcard."""

from __future__ import annotations


def _within(path, folder):
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _matches(condition, target, is_folder):
    """A target is a path or a name, or for a socket, (local or remote, protocol, host, port)."""
    name, *values = condition
    if name == "require-all":
        # No process here holds an extension.
        return all(value[0] != "extension" for value in values) and all(
            _matches(value, target, is_folder) for value in values
        )
    if name == "require-any":
        return any(_matches(value, target, is_folder) for value in values)
    if name == "require-not":
        return not _matches(values[0], target, is_folder)
    if name == "vnode-type":
        return is_folder == (values[0] == "DIRECTORY")
    if name == "file-mode":
        import posix

        return posix.stat(target).st_mode & (bits := int(values[0][1:], 8)) == bits
    if name in ("local", "remote"):
        if values[0] == "unix-socket":
            return _matches(values[1], target, is_folder)
        host, port = values[1].split(":")
        return (
            target[0] == name
            and values[0] in ("ip", target[1])
            and host in ("*", target[2])
            and port in ("*", str(target[3]))
        )
    if not isinstance(target, str):
        return False
    if name == "regex":
        # Only now: this file is loaded before Python can import anything.
        import re

        return bool(re.search(values[0], target))
    if name == "path-ancestors":
        return target != values[0] and _within(values[0], target)
    return (
        _within(target, values[0])
        if name == "subpath"
        else name in ("literal", "global-name", "target") and target == values[0]
    )


def decide(rules, operation, target, is_folder=False):
    """Whether it is allowed, and the message of the rule that says so."""
    for applies in (
        operation.__eq__,
        lambda name: name.endswith("*") and operation.startswith(name[:-1]),
        "default".__eq__,
    ):
        for allows, operations, filters, message in reversed(rules):
            if any(map(applies, operations)) and (
                not filters or any(_matches(condition, target, is_folder) for condition in filters)
            ):
                return allows, message
    return False, None
