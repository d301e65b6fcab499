"""Takes sudo rights from one of our accounts without changing anybody's rules: in sudoers, the last match wins."""

from __future__ import annotations

import os
import stat

from ...._model.errors import SandboxError
from ...._system.commands import error_output, find_program, output, run
from ...._system.files import unlink, write_atomically

SUDOERS = "/etc/sudoers"
LISTED_DENIAL = "(ALL : ALL) !ALL"


def rights(account: str) -> list[str]:
    """Ask sudo itself, so that aliases, groups, includes and directory services count."""
    if not find_program("sudo"):
        return []
    listing = output("sudo", "-n", "-l", "-U", account, check=False).partition(" may run the following commands")[2]
    found: list[str] = []
    for rule in filter(None, map(str.strip, listing.splitlines()[1:])):
        found = [] if rule == LISTED_DENIAL else [*found, rule]
    return found


def _denial(account: str) -> bytes:
    return f'"{account}" ALL=(ALL:ALL) !ALL # aiagent.sandbox: this account gets no sudo right\n'.encode()


def _own_file(account: str) -> str:
    # sudo ignores a file name with a dot.
    return f"{SUDOERS}.d/zz-agent-sandbox-{account.replace('.', '_')}"


def deny(account: str) -> None:
    """Write the denial to a file of our own. If a rule comes even later, end the main file with the denial too."""
    if rights(account) and os.path.isdir(f"{SUDOERS}.d"):
        write_atomically(_own_file(account), _denial(account), 0o440)
    if rights(account):
        _end_sudoers_with(account, _denial(account))


def forget(account: str) -> None:
    unlink(_own_file(account))
    _end_sudoers_with(account, b"")


def _end_sudoers_with(account: str, line: bytes) -> None:
    path = os.path.realpath(SUDOERS)
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        before = file.read()
    theirs = before.replace(_denial(account), b"")
    after = theirs + (b"\n" if line and not theirs.endswith(b"\n") else b"") + line
    if after == before:
        return
    if line and (checked := run("visudo", "-c", "-f", "-", data=after, check=False)).returncode:
        cause = f"visudo rejects it: {error_output(checked)}"
        raise SandboxError(f"{account} has a sudo right, and {SUDOERS} is left alone because {cause}")
    write_atomically(path, after, stat.S_IMODE(os.stat(path).st_mode))
