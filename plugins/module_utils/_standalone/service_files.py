"""Builds the unit settings that decide which of the host's files a confined service sees."""

from __future__ import annotations

import contextlib
import glob
import os
import pwd
from typing import TypedDict

from .._model.forbidden import danger
from .._model.layout import SYSTEM_FOLDERS
from .._model.linux.confinement import ETC_PATHS, MASKED_PATHS, Settings
from .._model.paths import clean_path, inside_any, is_within
from .._platform.linux.facts import may_access
from .._system.trusted_paths import open_trusted
from .arguments import Notices, argument_error, parsed

ACCOUNT_PATHS = ("/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts")
RESOLVER_PATHS = ("/etc/resolv.conf", "/etc/gai.conf", "/etc/host.conf")


class FileOptions(TypedDict):
    read: list[str]
    write: list[str]
    hide: list[str]
    network: bool


def file_settings(params: FileOptions, user: pwd.struct_passwd | None, notices: Notices) -> Settings:
    hide = _paths("hide", params["hide"], notices)
    write = _paths("write", params["write"], notices)
    read = _paths("read", params["read"], notices)
    write = _grants("write", write, [], hide, user, notices)
    read = _grants("read", read, write, hide, user, notices)
    for path in hide:
        if inside_any(path, write) and os.path.dirname(path) not in write and not _only_root_can_redirect(path):
            remedy = "Hide the top folder inside the write grant"
            raise argument_error("hide", path, f"could be uncovered by renaming a folder above it. {remedy}")

    patterns = (*ETC_PATHS, *ACCOUNT_PATHS, *(RESOLVER_PATHS if params["network"] else ()))
    system = [path for pattern in patterns for path in (sorted(glob.glob(pattern)) if "*" in pattern else [pattern])]
    masked = [path for path in MASKED_PATHS if not any(is_within(grant, path) for grant in read)]
    inaccessible = hide + _aliases(hide) + masked
    return [
        ("BindReadOnlyPaths", " ".join(escape_path(path, optional=True) for path in system)),
        *(("BindReadOnlyPaths", escape_path(path)) for path in read),
        *(("BindPaths", escape_path(path)) for path in write),
        *(
            ("InaccessiblePaths", escape_path(path, optional=not inside_any(path, read + write)))
            for path in inaccessible
        ),
    ]


def _paths(mode: str, typed: list[str], notices: Notices) -> list[str]:
    paths = sorted({parsed(mode, text, bindable_path) for text in typed})
    for path in paths:
        if problem := danger(path, mode, read_key="read"):
            raise argument_error(mode, path, problem)
        # systemd follows links anew at each start, so what is checked here must be what it binds.
        if (real := os.path.realpath(path)) != path:
            raise argument_error(mode, path, f"leads through a link to {real}. Name the real path")
        if not os.path.exists(path):
            notices.missing(mode, path, "does not exist on this host. Create it first")
    return paths


def _grants(
    mode: str, paths: list[str], stronger: list[str], hide: list[str], user: pwd.struct_passwd | None, notices: Notices
) -> list[str]:
    """Check the sorted `paths`, and return those that need a mount of their own."""
    grants: list[str] = []
    for path in paths:
        if inside_any(path, hide):
            notices.add(mode, path, "has no effect, because hide covers it")
        elif not inside_any(path, stronger + grants):
            if os.path.exists(path):
                _check_grant(mode, path, user, notices)
            grants.append(path)
    return grants


def _check_grant(mode: str, path: str, user: pwd.struct_passwd | None, notices: Notices) -> None:
    if not os.path.isdir(path) and not os.path.isfile(path):
        raise argument_error(mode, path, "is a socket, a device or a pipe. Grant a file or a folder")
    if not _only_root_can_redirect(path):
        remedy = "Grant a path whose parent folders only root can write"
        raise argument_error(mode, path, f"could be swapped for a link by someone other than root. {remedy}")
    if mode == "write" and (person := _user_with_home_in(path)):
        problem = f"holds the home of {person}, who can log in, so the service could act as them"
        notices.missing(mode, path, f"{problem}. Grant another folder")
    needed = os.R_OK | (os.W_OK if mode == "write" else 0) | (os.X_OK if os.path.isdir(path) else 0)
    if user and not _has_access(user, path, needed):
        remedy = "Use agent_directory, chown or setfacl"
        notices.missing(mode, path, f"is not open to {user.pw_name}, and a grant gives no permission. {remedy}")


def _only_root_can_redirect(path: str) -> bool:
    if not os.path.exists(path):
        return _only_root_can_redirect(os.path.dirname(path))
    opened = open_trusted(path)
    os.close(opened.fd)
    return opened.is_root_only


def _user_with_home_in(path: str) -> str | None:
    """A directory rarely lists its accounts, so also look up who owns the path and what lies directly in it."""
    accounts = pwd.getpwall()
    inside = [os.path.join(path, name) for name in os.listdir(path)] if os.path.isdir(path) else []
    for uid in {os.lstat(each).st_uid for each in (path, *inside) if os.path.isdir(each)}:
        with contextlib.suppress(KeyError):
            accounts.append(pwd.getpwuid(uid))
    people = (user for user in accounts if not user.pw_shell.endswith(("/nologin", "/false")))
    return next((user.pw_name for user in people if is_within(os.path.realpath(user.pw_dir), path)), None)


def _has_access(user: pwd.struct_passwd, path: str, wanted: int) -> bool:
    fd = os.open(path, os.O_PATH)
    try:
        return may_access(fd, wanted, user.pw_uid, [user.pw_gid, *os.getgrouplist(user.pw_name, user.pw_gid)])
    finally:
        os.close(fd)


def _aliases(paths: list[str]) -> list[str]:
    """Return the other names of paths in /usr. systemd binds /lib and similar links as second copies of those."""
    links = {folder: os.path.realpath(folder) for folder in SYSTEM_FOLDERS if os.path.islink(folder)}
    return [link + path[len(real) :] for path in paths for link, real in links.items() if is_within(path, real)]


def bindable_path(text: str) -> str:
    """Return the normal form of a path. Raise ValueError if systemd cannot bind it."""
    # systemd 257 loses quotes on the way to its executor, however the unit file escapes them.
    if "'" in text or '"' in text:
        raise ValueError("holds a quote, which systemd cannot bind. Rename it, or name the folder above it")
    return clean_path(text)


def escape_path(path: str, optional: bool = False) -> str:
    """Quote a path for BindPaths= and similar settings, which split at spaces and colons, and expand % but not $."""
    escaped = bindable_path(path).replace("\\", "\\\\").replace("%", "%%")
    return f'"{"-" if optional else ""}{escaped}"'
