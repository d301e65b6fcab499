"""Opens people's files to an agent's group with ACL entries, and keeps the list that takes them back.

These only make a grant usable. What confines the agent is its profile.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import stat
import subprocess
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._engine.commands import complaint, output
from ..._engine.errors import SandboxError
from ..._engine.reconcile import Resource, State
from ..._engine.seatbelt import SANDBOX_EXEC
from .. import layout
from ..ledger import Ledger
from ..posix import locked
from .accounts import numbers_of, run_as
from .folders import hand_over

READ = "list,search,readattr,readextattr,readsecurity"
WRITE = f"{READ},add_file,add_subdirectory,delete_child,delete,writeattr,writeextattr,writesecurity"
INHERIT = "file_inherit,directory_inherit"
RIGHTS = {"pass": "search", "read": f"{READ},{INHERIT}", "write": f"{WRITE},{INHERIT}"}
# By which ls shows each, on a folder or a file.
SIGNS = {"pass": "search", "read": "list|read", "write": "add_file|write"}
ONLY_IN_TOP = '(version 1) (allow default) (deny file-write*) (allow file-write* (subpath (param "TOP")))'


class Access(NamedTuple):
    path: str
    # pass (through one folder), read or write
    level: str
    group: str
    # The account whose files these are, and with whose rights they are changed.
    owner: str


def may_use(path: str, write: bool, groups: list[int]) -> bool:
    """Asks the kernel about the account whose id is the first of `groups`."""
    tests = ["-r", *["-w"] * write, *["-x"] * os.path.isdir(path)]
    return not run_as(groups[0], groups, "/bin/test", *[word for test in tests for word in ("-a", test, path)][1:]).returncode


def closed_above(path: str) -> Iterator[tuple[str, int]]:
    """The folders on the way that a stranger cannot pass, each with its owner."""
    while (path := os.path.dirname(path)) != "/":
        if not (found := os.lstat(path)).st_mode & stat.S_IXOTH:
            yield path, found.st_uid


def is_open_to_all(found: os.stat_result) -> bool:
    wanted = stat.S_IROTH | (stat.S_IXOTH if stat.S_ISDIR(found.st_mode) else 0)
    return found.st_mode & wanted == wanted


def _chmod(access: Access, verb: str, entries: str) -> subprocess.CompletedProcess[bytes]:
    """Not chmod -R, which sets a link's ACL on its target. An agent can still swap a folder for a link meanwhile, hence the profile."""
    user = pwd.getpwnam(access.owner)
    groups = os.getgrouplist(user.pw_name, user.pw_gid)[: os.sysconf("SC_NGROUPS_MAX")]
    depth = ["-maxdepth", "0"] if access.level == "pass" else []
    found = ["/usr/bin/find", access.path, *depth, "-xdev", "(", "-type", "d", "-o", "-type", "f", ")", "-user", user.pw_name]
    confined = [SANDBOX_EXEC, "-p", ONLY_IN_TOP, "-D", f"TOP={access.path}"]
    return run_as(user.pw_uid, groups, *confined, *found, "-exec", "chmod", "-h", verb, entries, "{}", "+")


def _owners_entry(access: Access) -> str:
    """So that the owner can change what the agent makes, while that is still the agent's."""
    return f"user:{access.owner} allow {RIGHTS['write']}"


def _entries(path: str) -> list[str]:
    return re.findall(r"^ [0-9]+: (.*)$", output("ls", "-ledq", path, check=False), re.MULTILINE)


def _is_given(access: Access) -> bool:
    given = rf"group:{re.escape(access.group)} (inherited )?allow (.*,)?({SIGNS[access.level]})(,|$)"
    return any(re.match(given, entry) for entry in _entries(access.path))


def give(access: Access) -> None:
    entries = [f"group:{access.group} allow {RIGHTS[access.level]}", *[_owners_entry(access)] * (access.level == "write")]
    done = _chmod(access, "+a", "\n".join(entries))
    # A file that vanishes meanwhile, or is locked, is no reason to refuse.
    if done.returncode and not _is_given(access):
        raise SandboxError(f"{access.path} cannot be opened to {access.group}: {complaint(done)}")


def _take_back(access: Access, numbers: list[int]) -> None:
    with contextlib.suppress(KeyError):
        user = pwd.getpwnam(access.owner)
        if access.level == "write":
            hand_over(access.path, numbers, user.pw_uid, user.pw_gid)
        _chmod(access, "-a", f"group:{access.group} allow {RIGHTS[access.level]}")
        if access.level == "write" and not any(entry.startswith("group:agent") for entry in _entries(access.path)):
            _chmod(access, "-a", _owners_entry(access))


class Given:
    """The list of one agent's entries. Those of people's runs stay until the agent is removed."""

    def __init__(self, agent: str) -> None:
        self._agent, self._folder = agent, layout.agent_folder(agent)
        self._ledger = Ledger(f"{self._folder}/acl.json", "entries")

    def entries(self) -> list[Access]:
        return [Access(*entry) for entry in self._ledger.read().get("entries", [])]

    def note(self, access: Access) -> None:
        with locked(f"{self._folder}/acl.lock"):
            if access not in (entries := self.entries()):
                self._ledger.write({"entries": [*entries, access]})

    def take_back(self, unwanted: list[Access]) -> None:
        if not unwanted:
            return
        with locked(f"{self._folder}/acl.lock"):
            for access in reversed(unwanted):
                _take_back(access, numbers_of(self._agent))
            self._ledger.write({"entries": [access for access in self.entries() if access not in unwanted]})


class Grant(Resource):
    """Only ever adds, so that a new plan can be proved beside the one in force. `OnlyGrants` takes away."""

    def __init__(self, agent: str, access: list[str]) -> None:
        self._agent, self._access = agent, Access(*access)
        self.key = f"ACL that lets {self._access.group} {self._access.level} {self._access.path}"

    def observe(self) -> State | None:
        return self.desired() if self._access in Given(self._agent).entries() and _is_given(self._access) else None

    def desired(self) -> State:
        return {"rights": RIGHTS[self._access.level]}

    def removed(self) -> State | None:
        return self.observe()

    def apply(self, before: State | None) -> None:
        Given(self._agent).note(self._access)
        give(self._access)

    def remove(self) -> None:
        """See the class."""


class OnlyGrants(Resource):
    """That the agent's own group has no entry but those wanted."""

    def __init__(self, agent: str, wanted: list[list[Any]]) -> None:
        self.key = f"ACLs of {agent}"
        self._given, self._group, self._wanted = Given(agent), layout.account_name(agent), [Access(*access) for access in wanted]

    def _surplus(self) -> list[Access]:
        return [access for access in self._given.entries() if access.group == self._group and access not in self._wanted]

    def observe(self) -> State:
        return {"no longer granted": [access.path for access in self._surplus()]}

    def desired(self) -> State:
        return {"no longer granted": []}

    def removed(self) -> State | None:
        return self.observe()

    def apply(self, before: State | None) -> None:
        self._given.take_back(self._surplus())
        # Taking one back also takes from those that overlap it.
        for access in self._wanted:
            give(access)

    def remove(self) -> None:
        """The agent's removal takes back all, while its groups still exist."""
