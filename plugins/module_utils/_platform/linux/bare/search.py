"""Lists the known agents that are installed or running outside the sandbox. It needs nothing to be deployed.

Root only starts the jobs and adds up their results. Each home is searched by a process with its owner's rights.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...._model.known_agents import HOME_PLACES, SYSTEM_PLACES, BareAgent, BareAgents, Gap, Match
from ...._model.paths import is_within
from ...._model.plan import Plan
from ...._system.linux.mount_table import Mount, mounts_of
from ...posix.privileged.accounts import MARK, find_user
from ...posix.privileged.person import Person, become
from .installed import FolderSearch, match_program
from .jobs import Job, run_jobs
from .running import processes
from .used_copies import plans_that_use_the_host, program_of

SECONDS_EACH, SECONDS_IN_ALL = 10, 60
MOST_FOR_EACH, MOST_FOUND, MOST_GAPS = 100, 2000, 100
NOBODY = Person("nobody", 65534, 65534, [], "/")
FIRST_PERSONS_UID = 1000


def find_bare_agents() -> BareAgents:
    if os.geteuid():
        return {"found": [], "gaps": [Gap(what="the host", reason="the search needs root")]}
    deadline, plans = time.monotonic() + SECONDS_IN_ALL, plans_that_use_the_host()
    running = Job("the running processes", _running)
    system = Job("the system's folders", partial(_installed, None, plans))
    # A directory service seldom lists its accounts, so those with a home or a process are looked up too.
    listings = [
        Job("the list of accounts", lambda: map(_account, pwd.getpwall())),
        Job("the list of /home", lambda: map(_account, filter(None, map(find_user, os.listdir("/home"))))),
        Job("the accounts with processes", _accounts_with_processes),
    ]
    run_jobs([running, system, *listings], SECONDS_EACH, deadline)
    homes, gaps = _home_jobs([account for job in listings for account in job.results], plans)
    run_jobs(homes, SECONDS_EACH, deadline)

    jobs = [running, system, *homes]
    gaps[:0] = [Gap(what=job.what, reason=job.error) for job in jobs + listings if job.error]
    results = [result for job in jobs for result in job.results]
    found: list[BareAgent] = [result for result in results if "agent" in result]
    used_by: dict[str, set[str]] = {}
    for use in (result for result in results if "confined" in result):
        used_by.setdefault(use["path"], set()).add(use["confined"])
    for entry in found:
        if not entry["processes"]:
            entry["used_by"] = sorted(used_by.get(entry["path"], ()))
    if len(found) > MOST_FOUND:
        gaps.insert(0, Gap(what="the host", reason=f"only {MOST_FOUND:,} of {len(found):,} findings are listed"))
    if len(gaps) > MOST_GAPS:
        gaps[MOST_GAPS:] = [Gap(what=f"{len(gaps) - MOST_GAPS:,} more homes", reason="there are too many to name")]
    return {"found": found[:MOST_FOUND], "gaps": gaps}


def _account(user: pwd.struct_passwd) -> tuple[str, int, int, str] | None:
    """Return None for an account of ours, or one without a home of its own."""
    home = os.path.normpath(user.pw_dir)
    if user.pw_gecos.startswith(MARK) or not home.startswith("/") or home in ("/", "/usr", "/usr/local"):
        return None
    return user.pw_name, user.pw_uid, user.pw_gid, home


def _accounts_with_processes() -> Iterator[object]:
    uids = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            uids.add(os.stat(f"/proc/{pid}").st_uid)
    for uid in uids:
        with contextlib.suppress(KeyError):
            yield _account(pwd.getpwuid(uid))


def _home_jobs(accounts: list[Any], plans: list[Plan]) -> tuple[list[Job], list[Gap]]:
    jobs, gaps, mounts = [], [], mounts_of()
    for name, uid, gid, home in sorted({tuple(account) for account in accounts if account}):
        what = f"the home of {name}"
        if is_waiting_for_automount(home, mounts):
            gaps.append(Gap(what=what, reason="it is mounted on demand, and is not mounted now"))
        else:
            jobs.append(Job(what, partial(_installed, Person(name, uid, gid, [], home), plans)))
    return jobs, gaps


def is_waiting_for_automount(home: str, mounts: list[Mount]) -> bool:
    """Of several mounts at one place, the last lies on top."""
    around = [mount for mount in reversed(mounts) if is_within(home, mount.path)]
    return bool(around) and max(around, key=lambda mount: len(mount.path)).file_system == "autofs"


def _entry(match: Match, person: str | None, count: int) -> BareAgent:
    agent, path, is_certain = match
    return BareAgent(agent=agent, person=person, path=path, processes=count, is_certain=is_certain, used_by=[])


def _running() -> Iterator[BareAgent]:
    counts = Counter((uid, match) for uid, match in processes() if match)
    for (uid, match), count in counts.items():
        try:
            name = pwd.getpwuid(uid).pw_name
        except KeyError:
            name = f"uid {uid}"
        yield _entry(match, name, count)


def _installed(person: Person | None, plans: list[Plan]) -> Iterator[object]:
    """Yield the copies that confined agents start, and then all in a home, or with None, all for everybody."""
    if person:
        person = person._replace(groups=os.getgrouplist(person.name, person.gid))
    # People can own system folders too, such as Homebrew's.
    become(person or NOBODY)
    if person and not _can_enter(person):
        return
    for plan in plans:
        if (program := program_of(plan, person)) and (used := match_program(program)):
            yield {"confined": plan["name"], "path": used.path}
    search = FolderSearch(person.home, HOME_PLACES) if person else FolderSearch("/", SYSTEM_PLACES)
    for number, match in enumerate(search.matches()):
        if number == MOST_FOR_EACH:
            raise OSError(f"it has more than {MOST_FOR_EACH} copies")
        yield _entry(match, person.name if person else None, 0)


def _can_enter(person: Person) -> bool:
    """Raise OSError if a home is there but closed, as one on NFS is without its owner's Kerberos ticket."""
    try:
        os.stat(f"{person.home}/.")
    except (FileNotFoundError, NotADirectoryError):
        return False
    except PermissionError:
        # Many system accounts name a folder that is not theirs.
        if person.uid < FIRST_PERSONS_UID:
            return False
        raise
    return True
