"""Checks the settings of a unit that systemd carries out as root, outside the confinement."""

from __future__ import annotations

import os
import re

from .._model.paths import clean_path, inside_any
from .._platform.linux.privileged import systemd
from .._system.commands import output
from .arguments import Notices, argument_error

COMMANDS = ("ExecStart", "ExecCondition", "ExecStartPre", "ExecStartPost", "ExecReload", "ExecStop", "ExecStopPost")
STREAMS = ("StandardInput", "StandardOutput", "StandardError")
# The folders that systemd lets a service write without a grant, and where each kind lies.
OWN_FOLDERS = {
    "StateDirectory": "/var/lib",
    "CacheDirectory": "/var/cache",
    "LogsDirectory": "/var/log",
    "RuntimeDirectory": "/run",
}
DIRECTORY_SPECIFIERS = {
    "C": "/var/cache",
    "D": "/usr/share",
    "E": "/etc",
    "h": "/root",
    "L": "/var/log",
    "S": "/var/lib",
    "t": "/run",
    "T": "/tmp",
    "V": "/var/tmp",
}


def check_privileged_settings(unit: str, write: list[str], hide: list[str], notices: Notices) -> None:
    """Refuse a unit through which the confined service could make root run or open a file of its choice."""
    commands = _privileged_commands(unit)
    for setting in sorted({setting for setting, _command in commands}):
        problem = f"has an {setting}= that begins with + or !, and so runs as root"
        if setting == "ExecStart":
            raise argument_error("unit", unit, f"{problem}. Remove that prefix")
        notices.add("unit", unit, problem)
    writable, hidden = [*map(clean_path, write), *_own_folders(unit)], list(map(clean_path, hide))
    for setting, value in commands + _opened_files(unit):
        if path := replaceable_path(value, writable, hidden):
            problem = f"has root use {path} for {setting}=, and the service could replace that file"
            raise argument_error(
                "unit", unit, f"{problem}. Move it out of what the service may write, or add it to hide"
            )


def replaceable_path(value: str, writable: list[str], hidden: list[str]) -> str | None:
    """Return a path in `value` that the service can write or replace. It cannot replace a granted folder itself."""
    for grant in writable:
        for match in re.finditer(rf"(?<![\w./]){re.escape(grant)}(/[^\s'\"]*)?(?![^\s'\"])", value):
            path = match[0].rstrip("/")
            if (path != grant or os.path.isfile(grant)) and not inside_any(path, hidden):
                return path
    return None


def _privileged_commands(unit: str) -> list[tuple[str, str]]:
    # systemctl prints one line for each command of a setting.
    shown = output("systemctl", "show", *(f"--property={setting}Ex" for setting in COMMANDS), "--", unit)
    return re.findall(r"^(\w+)Ex=(.*) ; flags=[^;]*(?:privileged|no-setuid)", shown, re.MULTILINE)


def _opened_files(unit: str) -> list[tuple[str, str]]:
    """Return the settings whose files systemd opens as root, following links."""
    shown = output("systemctl", "show", "--property=EnvironmentFiles", "--", unit)
    found = re.findall(r"^(EnvironmentFile)s=(.*)", shown, re.MULTILINE)
    # systemctl show does not give the paths of the others.
    text = output("systemctl", "cat", "--", unit, check=False)
    lines = re.findall(r"^[ \t]*(\w+)[ \t]*=(.*)", text, re.MULTILINE)
    written = [(setting, value) for setting, value in dict(lines).items() if setting in STREAMS]
    written += [(setting, value) for setting, value in lines if setting.startswith("LoadCredential")]
    # The specifiers stand for the unit's real name, even if it was given by an alias.
    name = systemd.show([unit], "Id")[unit]["Id"]
    return found + [(setting, expand_specifiers(value, name)) for setting, value in written]


def expand_specifiers(value: str, unit: str) -> str:
    """Expand the directory and name specifiers of systemd.unit(5) as the system's manager does. Others stay."""
    stem = unit.rpartition(".")[0]
    prefix, _at, instance = stem.partition("@")
    parts = {"p": prefix, "i": instance, "j": prefix.rpartition("-")[2]}
    meanings = {
        **DIRECTORY_SPECIFIERS,
        **parts,
        **{letter.upper(): _unescape(part) for letter, part in parts.items()},
        "n": unit,
        "N": stem,
        "f": "/" + _unescape(instance or prefix).lstrip("/"),
        "d": f"/run/credentials/{unit}",
        "%": "%",
    }
    return re.sub("%(.)", lambda match: meanings.get(match[1], match[0]), value)


def _unescape(part: str) -> str:
    escaped = os.fsencode(part.replace("-", "/"))
    return os.fsdecode(re.sub(rb"\\x([0-9a-fA-F]{2})", lambda match: bytes([int(match[1], 16)]), escaped))


def _own_folders(unit: str) -> list[str]:
    state = systemd.show([unit], *OWN_FOLDERS)[unit]
    return [f"{parent}/{name}" for setting, parent in OWN_FOLDERS.items() for name in state.get(setting, "").split()]
