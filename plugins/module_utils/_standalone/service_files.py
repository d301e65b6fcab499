"""What a confined service sees of the host's files."""

from __future__ import annotations

import glob
import os
import pwd
from typing import Any

from .._model.forbidden import danger
from .._model.linux.confinement import ETC_PATHS, MASKED_PATHS, SYSTEM_FOLDERS, Settings
from .._model.paths import inside_any, is_within
from .._platform.linux.facts import may_access
from .._system.trusted_paths import open_trusted
from .arguments import Notices, parsed, refusal
from .unit_paths import bindable_path, escape_path

ACCOUNT_PATHS = ("/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts")
RESOLVER_PATHS = ("/etc/resolv.conf", "/etc/gai.conf", "/etc/host.conf")


def file_settings(params: dict[str, Any], user: pwd.struct_passwd | None, notices: Notices) -> Settings:
    hide, write, read = (_paths(mode, params[mode], notices) for mode in ("hide", "write", "read"))
    write = _grants("write", write, [], hide, user, notices)
    read = _grants("read", read, write, hide, user, notices)
    for path in hide:
        if inside_any(path, write) and os.path.dirname(path) not in write and not _is_steady(path):
            raise refusal(
                "hide",
                path,
                "could be uncovered by renaming a folder above it. Hide the top folder inside the write grant",
            )

    patterns = (*ETC_PATHS, *ACCOUNT_PATHS, *(RESOLVER_PATHS if params["network"] else ()))
    system = [path for pattern in patterns for path in (sorted(glob.glob(pattern)) if "*" in pattern else [pattern])]
    masked = [path for path in MASKED_PATHS if not any(is_within(grant, path) for grant in read)]
    return [
        ("BindReadOnlyPaths", " ".join(escape_path(path, optional=True) for path in system)),
        *(("BindReadOnlyPaths", escape_path(path)) for path in read),
        *(("BindPaths", escape_path(path)) for path in write),
        *(
            ("InaccessiblePaths", escape_path(path, optional=not inside_any(path, read + write)))
            for path in hide + _copies(hide) + masked
        ),
    ]


def _paths(mode: str, typed: list[str], notices: Notices) -> list[str]:
    paths = sorted({parsed(mode, text, bindable_path) for text in typed})
    for path in paths:
        if fault := danger(path, mode, read_key="read"):
            raise refusal(mode, path, fault)
        # systemd follows links anew at each start, so what is checked here must be what it binds.
        if (real := os.path.realpath(path)) != path:
            raise refusal(mode, path, f"leads through a link to {real}. Name the real path")
        if not os.path.exists(path):
            notices.missing(mode, path, "does not exist on this host. Create it first")
    return paths


def _grants(
    mode: str, paths: list[str], stronger: list[str], hide: list[str], user: pwd.struct_passwd | None, notices: Notices
) -> list[str]:
    """Those of `paths`, which are sorted, that need a mount of their own."""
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
        raise refusal(mode, path, "is a socket, a device or a pipe. Grant a file or a folder")
    if not _is_steady(path):
        raise refusal(
            mode,
            path,
            "could be swapped for a link by someone other than root. Grant a path whose parents root alone can write",
        )
    if mode == "write" and (person := _person_living_in(path)):
        notices.missing(
            mode,
            path,
            f"holds the home of {person}, who can log in, so the service could act as them. Grant another folder",
        )
    if user and not _may(
        user, path, os.R_OK | (os.W_OK if mode == "write" else 0) | (os.X_OK if os.path.isdir(path) else 0)
    ):
        notices.missing(
            mode,
            path,
            f"is not open to {user.pw_name}, and a grant gives no permission. Use agent_directory, chown or setfacl",
        )


def _is_steady(path: str) -> bool:
    if not os.path.exists(path):
        return _is_steady(os.path.dirname(path))
    opened = open_trusted(path)
    os.close(opened.fd)
    return opened.steady


def _person_living_in(path: str) -> str | None:
    people = (user for user in pwd.getpwall() if not user.pw_shell.endswith(("/nologin", "/false")))
    return next((user.pw_name for user in people if is_within(os.path.realpath(user.pw_dir), path)), None)


def _may(user: pwd.struct_passwd, path: str, wanted: int) -> bool:
    fd = os.open(path, os.O_PATH)
    try:
        return may_access(fd, wanted, user.pw_uid, [user.pw_gid, *os.getgrouplist(user.pw_name, user.pw_gid)])
    finally:
        os.close(fd)


def _copies(paths: list[str]) -> list[str]:
    """systemd binds /lib and its like as second copies of folders in /usr, in which a hidden path would show."""
    links = {folder: os.path.realpath(folder) for folder in SYSTEM_FOLDERS if os.path.islink(folder)}
    return [link + path[len(real) :] for path in paths for link, real in links.items() if is_within(path, real)]
