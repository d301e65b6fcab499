"""Writes the audit trail. A run under way is a locked file beside its chain, and joins the chain when it is over."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from .._model.audit import ACTIVITY_ROOM, ACTIVITY_SECONDS, HOST_CHAIN, EventName, Mode, Run, RunDetails
from .._model.errors import SandboxError
from .._model.person import Person, bare_name
from .._model.plan import Plan
from .._model.results import FORMAT_VERSION
from .._system import locks
from .._system.files import read_text, unlink
from .audit_chain import READ_WRITE, Chain, locked
from .instances import PROBE, Instance, person_key
from .stores import SERVICE, Stores

OPEN_SUFFIX = ".open"
# The most that each list of a record takes, as JSON.
LIST_BYTES = 16 << 10
# A service that keeps failing gets one record in this time, so that it cannot push earlier ones out of its chain.
RESTARTS_SECONDS = 3600
# Windows locks the byte at a file's position, and then lets no other process read that byte.
LOCKED_BYTE = 1 << 30

Item = TypeVar("Item")


def chain_of(agent: str, person: Person | None) -> Chain:
    """A person keeps their chain when a directory spells their name another way."""
    return Chain(f"person-{person_key(bare_name(person.name), person.uid)}" if person else f"agent-{agent}")


def policy_hash(plan: Plan) -> str:
    return hashlib.sha256(json.dumps(plan["policy"], sort_keys=True).encode()).hexdigest()[:12]


def seal(chain: Chain) -> None:
    # The next seal covers these records too.
    with contextlib.suppress(OSError, SandboxError):
        chain.seal()


def record_events(
    event: EventName, details_by_agent: Mapping[str, Mapping[str, Any]], person: Person | None = None
) -> None:
    """Record what an administrator did, or with `person`, what they did. A full disk must not hold up a stop."""
    if not details_by_agent or (person and person.name.startswith(PROBE)):
        return
    chain = chain_of("", person) if person else Chain(HOST_CHAIN)
    with contextlib.suppress(OSError, SandboxError), locked():
        for agent, details in details_by_agent.items():
            chain.append(event, agent or None, person.name if person else None, details)
    seal(chain)


def record_refusal(agent: str, mode: Mode, argv: list[str], person: Person | None, reason: str) -> None:
    """Record a run that was refused before it had a plan."""
    now = round(time.time(), 3)
    run = Run(mode=mode, started=now, ended=now, outcome="refused", reason=reason, command=_cut(argv))
    if not (person and person.name.startswith(PROBE)):
        with contextlib.suppress(OSError, SandboxError), locked():
            chain_of(agent, person).append("run", agent, person.name if person else None, run)


@contextlib.contextmanager
def recording(plan: Plan, mode: Mode, argv: list[str], person: Person | None, details: RunDetails) -> Iterator[None]:
    """Record the run that the block starts and ends. If the trail cannot be written, nothing starts.

    `details` is read when the block is over. Call seal() afterwards, once nobody waits.
    """
    if person and person.name.startswith(PROBE):
        yield
        return
    command = argv if mode == "exec" else [*plan["launch"]["command"], *argv]
    run = Run(mode=mode, policy=policy_hash(plan), generation=plan["generation"], command=_cut(command), starts=1)
    run.update({"started": round(time.time(), 3), "outcome": "running", "directory": details.get("directory", "")})
    run["incomplete"] = ["command"] if run["command"] != command else []
    chain = chain_of(plan["name"], person)
    open_run = OpenRun(chain, f"{run['started']}-{os.urandom(4).hex()}{OPEN_SUFFIX}")
    try:
        with locked():
            chain.create()
            if earlier := close_abandoned(chain, run if mode == "service" else None):
                run.update({"started": earlier["started"], "starts": earlier["starts"] + 1})
            open_run.begin(plan["name"], person, run)
    except OSError as error:
        raise SandboxError(f"refusing to start {plan['name']}: the audit trail cannot be written: {error}") from None
    run["outcome"] = "ended"
    try:
        yield
    except (SandboxError, OSError) as error:
        run.update({"outcome": "refused", "reason": str(error)[:LIST_BYTES]})
        raise
    finally:
        run.update(details)  # type: ignore[typeddict-item]
        run["ended"] = round(time.time(), 3)
        open_run.end(run)


class OpenRun:
    """The file of a run that has not joined its chain yet. Root's process locks it for as long as the run lasts."""

    def __init__(self, chain: Chain, name: str) -> None:
        self._chain, self._path = chain, f"{chain.folder}/{name}"
        self._fd = -1
        self._stored: dict[str, Any] = {}

    def begin(self, agent: str, person: Person | None, run: Run) -> None:
        key = Instance.of(agent, person.name, person.uid).key if person else SERVICE
        self._stored = {"version": FORMAT_VERSION, "agent": agent, "person": person and person.name, "stores": key}
        self._try_lock()
        self._write(run)

    def end(self, run: Run) -> None:
        """If the disk is full, the file stays, and joins the chain later."""
        with contextlib.suppress(OSError, SandboxError), locked():
            try:
                self._write(run)
            finally:
                os.close(self._fd)
            if not _awaits_restart(run):
                self.join_chain()

    def load(self) -> Run | None:
        """Return the run as it stands, or None if a power cut came before it was written."""
        with contextlib.suppress(ValueError, FileNotFoundError):
            self._stored = json.loads(read_text(self._path))
        return self._stored.get("run")

    def is_abandoned(self) -> bool:
        is_free = self._try_lock()
        os.close(self._fd)
        return is_free

    def as_record(self) -> dict[str, Any]:
        run = _with_activity(self._stored["run"], Stores(self._stored["agent"], self._stored["stores"], None))
        return {"event": "run", "agent": self._stored["agent"], "person": self._stored["person"], **run}

    def join_chain(self) -> None:
        if "run" in self._stored:
            record = self.as_record()
            if record["outcome"] == "running":
                record.update(outcome="lost", ended=None)
            self._chain.append(record.pop("event"), record.pop("agent"), record.pop("person"), record)
        self.discard()

    def discard(self) -> None:
        unlink(self._path)

    def _try_lock(self) -> bool:
        self._fd = os.open(self._path, READ_WRITE, 0o600)
        os.lseek(self._fd, LOCKED_BYTE, os.SEEK_SET)
        return locks.try_lock(self._fd)

    def _write(self, run: Run) -> None:
        if changes := run.get("changes"):
            changes.update({"files": _cut(changes["files"]), "refs": _cut(changes["refs"])})
        self._stored["run"] = run
        os.lseek(self._fd, 0, os.SEEK_SET)
        with open(self._fd, "wb", closefd=False) as file:
            # It only ever grows, so nothing of the earlier text is left.
            file.write(json.dumps(self._stored).encode().ljust(os.fstat(self._fd).st_size))


def open_runs(chain: Chain) -> list[OpenRun]:
    return [OpenRun(chain, name) for name in chain.files(OPEN_SUFFIX)]


def close_abandoned(chain: Chain, restart: Run | None = None) -> Run | None:
    """Move the runs that no process attends to the chain. Call this in a block of locked().

    `restart` is a service that starts now. Return its failed start, if the two are to share a record.
    """
    earlier = None
    for each in open_runs(chain):
        if not each.is_abandoned():
            continue
        run = each.load()
        if run and _awaits_restart(run):
            if not restart:
                continue
            if (run["policy"], run["generation"]) == (restart["policy"], restart["generation"]):
                earlier = run
                each.discard()
                continue
        each.join_chain()
    return earlier


def _awaits_restart(run: Run) -> bool:
    has_failed = run["outcome"] != "running" and run.get("status") != 0
    return run["mode"] == "service" and has_failed and 0 <= time.time() - run["started"] < RESTARTS_SECONDS


def _with_activity(run: Run, stores: Stores) -> dict[str, Any]:
    """Add the names that the instance's gateway has used since the run began."""
    since, incomplete = run["started"] - ACTIVITY_SECONDS, list(run["incomplete"])
    added = {}
    try:
        # A read can come while the gateway is writing, and then finds nothing.
        record = next(filter(None, (stores.read_record("activity") for _attempt in range(3))), {})
        for kind in ACTIVITY_ROOM:
            table = record.get(kind, {"names": {}, "forgot": 0})
            names = sorted(name for name, when in table["names"].items() if when >= since)
            added[kind] = _cut(names)
            if table["forgot"] >= since or added[kind] != names:
                incomplete.append(kind)
    except (OSError, SandboxError, ValueError, LookupError, TypeError, AttributeError):
        added, incomplete = {kind: [] for kind in ACTIVITY_ROOM}, [*run["incomplete"], *ACTIVITY_ROOM]
    return {**run, **added, "incomplete": incomplete}


def _cut(items: Iterable[Item]) -> list[Item]:
    """Return the items that fit in LIST_BYTES. A long text, such as a prompt, gives up its end."""
    kept: list[Any] = []
    room = LIST_BYTES
    for item in items:
        part = item[: LIST_BYTES // 16] if isinstance(item, str) else item
        if (size := len(json.dumps(part)) + 1) <= room:
            kept.append(part)
            room -= size
    return kept
