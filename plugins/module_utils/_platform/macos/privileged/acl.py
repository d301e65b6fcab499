"""Opens people's files to an agent's group with ACL entries, and keeps the list that takes them back.

These only make a grant usable. What confines the agent is its profile.
"""

from __future__ import annotations

import os
import pwd
import re
import stat
import subprocess
from collections.abc import Iterator

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.macos.acl import RIGHTS, Access
from ...._model.macos.seatbelt import SANDBOX_EXEC
from ...._model.printable import listing
from ...._state.state_file import StateFile
from ...._system.commands import error_output, output, run
from ...._system.posix.locks import locked
from ...posix.privileged.accounts import find_user
from .accounts import numbers_of, run_as
from .folders import hand_over

# The right by which each level shows in the output of ls, for a folder or a file.
SIGNS = {"pass": "search", "read": "list|read", "write": "add_file|write"}
IS_GONE = ("No such file or directory", "Not a directory")
ONLY_IN_TOP = '(version 1) (allow default) (deny file-write*) (allow file-write* (subpath (param "TOP")))'


def may_use(path: str, write: bool, groups: list[int]) -> bool:
    """Ask the kernel about the account whose id is the first of `groups`."""
    tests = ["-r", path]
    if write:
        tests += ["-a", "-w", path]
    if os.path.isdir(path):
        tests += ["-a", "-x", path]
    return not run_as(groups[0], groups, "/bin/test", *tests).returncode


def closed_above(path: str) -> Iterator[tuple[str, int]]:
    """Yield each folder above `path` that not every account may enter, with its owner."""
    while (path := os.path.dirname(path)) != "/":
        if not (found := os.lstat(path)).st_mode & stat.S_IXOTH:
            yield path, found.st_uid


def is_open_to_all(found: os.stat_result) -> bool:
    wanted = stat.S_IROTH | (stat.S_IXOTH if stat.S_ISDIR(found.st_mode) else 0)
    return found.st_mode & wanted == wanted


def _find(access: Access) -> list[str]:
    """Return the start of a find command for the files and folders that carry the entries of `access`."""
    depth = ["-maxdepth", "0"] if access.level == "pass" else []
    return ["/usr/bin/find", access.path, *depth, "-xdev", "(", "-type", "d", "-o", "-type", "f", ")"]


def _chmod(access: Access, verb: str, entries: str, owner: str | None) -> subprocess.CompletedProcess[bytes]:
    """Change the ACLs of `owner`'s files with that account's rights or, with None, of all files as root.

    chmod -R would set a link's ACL on its target. An agent can still swap a folder for a link, hence the profile.
    """
    user = pwd.getpwnam(owner or "root")
    groups = os.getgrouplist(user.pw_name, user.pw_gid)[: os.sysconf("SC_NGROUPS_MAX")]
    found = [*_find(access), *(["-user", owner] if owner else [])]
    confined = [SANDBOX_EXEC, "-p", ONLY_IN_TOP, "-D", f"TOP={access.path}"]
    return run_as(user.pw_uid, groups, *confined, *found, "-exec", "chmod", "-h", verb, entries, "{}", "+")


def _entry(trustee: str, level: str) -> str:
    return f"{trustee} allow {RIGHTS[level]}"


def _grants(entry: str, trustee: str, level: str) -> bool:
    return bool(re.match(rf"{re.escape(trustee)} (inherited )?allow (.*,)?({SIGNS[level]})(,|$)", entry))


def parse_listing(text: str) -> Iterator[tuple[str, str]]:
    """Yield each ACL entry in the output of ls -ledq, after the path that has it."""
    path = ""
    for line in text.split("\n"):
        if entry := re.fullmatch(r" [0-9]+: (.*)", line):
            yield path, entry[1]
        else:
            path = "/" + line.partition(" /")[2]


def _entries(path: str) -> list[str]:
    return [entry for _path, entry in parse_listing(output("ls", "-ledq", path, check=False))]


def is_given(access: Access) -> bool:
    return any(_grants(entry, f"group:{access.group}", access.level) for entry in _entries(access.path))


def give(access: Access) -> None:
    entries = [_entry(f"group:{access.group}", access.level)]
    if access.level == "write":
        # This lets the owner change what the agent makes, while that is still the agent's.
        entries.append(_entry(f"user:{access.owner}", "write"))
    done = _chmod(access, "+a", "\n".join(entries), access.owner)
    # A file that vanishes meanwhile, or is locked, is no reason to refuse.
    if done.returncode and not is_given(access):
        raise SandboxError(f"{access.path} cannot be opened to {access.group}: {error_output(done)}")


def _remove_entry(access: Access, trustee: str) -> None:
    """Remove an entry and read the ACLs back, since chmod also fails for each file that never had the entry.

    Root does this, because a file that anybody else made in the folder has inherited the entry too.
    """
    _chmod(access, "-a", _entry(trustee, access.level), None)
    done = run(*_find(access), "-exec", "ls", "-ledq", "{}", "+", check=False)
    errors = [line for line in done.stderr.decode(errors="replace").splitlines() if not line.endswith(IS_GONE)]
    if done.returncode and (errors or not done.stderr):
        raise SandboxError(f"The ACLs in {access.path} cannot be read: {errors[0] if errors else 'find failed'}.")
    listed = parse_listing(done.stdout.decode(errors="replace"))
    if left := list(dict.fromkeys(path for path, entry in listed if _grants(entry, trustee, access.level))):
        raise SandboxError(
            f"The ACL entry for {trustee} could not be removed from {listing(left)}. "
            "If a file is locked, unlock it with chflags nouchg, and try again."
        )


def _take_back(access: Access, numbers: list[int]) -> None:
    owner = find_user(access.owner) if access.level == "write" else None
    is_direct = os.path.realpath(access.path) == access.path
    kept = hand_over(access.path, numbers, owner.pw_uid, owner.pw_gid) if owner and is_direct else []
    _remove_entry(access, f"group:{access.group}")
    if kept:
        raise SandboxError(f"In {access.path}, these still belong to the agent: {listing(kept)}. Delete or chown them.")
    if owner and not any(entry.startswith("group:agent") for entry in _entries(access.path)):
        _remove_entry(access, f"user:{access.owner}")


class AclRecord:
    """The list of one agent's entries. Those of people's runs stay until the agent is removed."""

    def __init__(self, agent: str) -> None:
        self._agent, self._folder = agent, layout.agent_folder(agent)
        self._state_file = StateFile(f"{self._folder}/acl.json", "entries")

    def entries(self) -> list[Access]:
        return [Access(*entry) for entry in self._state_file.read().get("entries", [])]

    def add(self, access: Access) -> None:
        with locked(f"{self._folder}/acl.lock"):
            if access not in (entries := self.entries()):
                self._state_file.write({"entries": [*entries, access]})

    def take_back(self, unwanted: list[Access]) -> None:
        """Remove these entries. One that cannot be removed stays on the list, and raises once all have been tried."""
        if not unwanted:
            return
        removed, errors = [], []
        with locked(f"{self._folder}/acl.lock"):
            for access in reversed(unwanted):
                try:
                    _take_back(access, numbers_of(self._agent))
                    removed.append(access)
                except (SandboxError, OSError) as error:
                    errors.append(str(error))
            self._state_file.write({"entries": [access for access in self.entries() if access not in removed]})
        if errors:
            raise SandboxError(" ".join(errors))
