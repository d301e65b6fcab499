"""Writes the audit trail. A run under way is a locked file beside its chain, and joins the chain when it is over."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast

from .._model import layout
from .._model.audit import ACTIVITY_ROOM, ACTIVITY_SECONDS, HOST_CHAIN, EventName, Mode, Run, RunDetails
from .._model.audit_masking import LONGEST_ARGUMENT, masked_command
from .._model.errors import SandboxError
from .._model.person import Person, bare_name
from .._model.plan import Plan
from .._model.results import FORMAT_VERSION
from .._system import locks
from .._system.files import READ_WRITE, read_text, unlink
from .audit_chain import Chain, locked
from .instances import PROBE, Instance, person_key
from .stores import SERVICE, Stores

OPEN_SUFFIX = ".open"
# The most that each list of a record takes, as JSON.
LIST_BYTES = 16 << 10
LONGEST_REASON = 2000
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


def _new_run(mode: Mode, argv: list[str]) -> Run:
    command = _cut(masked_command(argv))
    is_cut = len(command) < len(argv) or any(len(argument) > LONGEST_ARGUMENT for argument in argv)
    return Run(mode=mode, command=command, started=round(time.time(), 3), incomplete=["command"] if is_cut else [])


def record_refusal(agent: str, mode: Mode, argv: list[str], person: Person | None, reason: str) -> None:
    """Record a run that was refused before it had a plan."""
    run = _new_run(mode, argv)
    run.update({"ended": run["started"], "outcome": "refused", "reason": reason[:LONGEST_REASON]})
    if not (person and person.name.startswith(PROBE)):
        with contextlib.suppress(OSError, SandboxError), locked():
            chain_of(agent, person).append("run", agent, person.name if person else None, run)


@contextlib.contextmanager
def recording(plan: Plan, mode: Mode, argv: list[str], person: Person | None, details: RunDetails) -> Iterator[None]:
    """Record the run that the block starts and ends. If the trail cannot be written, nothing starts.

    `details` is read when the block is over. Once the agent's code may have run, it must have a `status`, if only None.
    Call seal() afterwards, once nobody waits.
    """
    if person and person.name.startswith(PROBE):
        yield
        return
    run = _new_run(mode, argv if mode == "exec" else [*plan["launch"]["command"], *argv])
    run.update({"policy": policy_hash(plan), "generation": plan["generation"], "starts": 1})
    run.update({"outcome": "running", "directory": details.get("directory", "")})
    chain = chain_of(plan["name"], person)
    open_run = OpenRun(chain, f"{run['started']}-{os.urandom(4).hex()}{OPEN_SUFFIX}")
    try:
        with locked():
            chain.create()
            if earlier := close_abandoned(chain, run if mode == "service" else None):
                run.update({"started": earlier.run["started"], "starts": earlier.run["starts"] + 1})
            open_run.begin(plan["name"], person, run)
            if earlier:
                earlier.discard()
    except OSError as error:
        raise SandboxError(f"refusing to start {plan['name']}: the audit trail cannot be written: {error}") from None
    run["outcome"] = "ended"
    try:
        yield
    except (SandboxError, OSError) as error:
        run.update({"outcome": "ended" if "status" in details else "refused", "reason": str(error)[:LONGEST_REASON]})
        raise
    finally:
        run.update(details)  # type: ignore[typeddict-item]
        run["ended"] = round(time.time(), 3)
        open_run.end(run)


class OpenRun:
    """The file of a run that has not joined its chain yet. Root's process locks it for as long as the run lasts.

    It gets a line at the start and one at the end, so that a full disk at the end cannot destroy the first.
    """

    def __init__(self, chain: Chain, name: str) -> None:
        self._chain, self._path = chain, f"{chain.folder}/{name}"
        self._fd = -1
        self._stored: dict[str, Any] = {}

    @property
    def run(self) -> Run:
        run: Run = self._stored["run"]
        return run

    def begin(self, agent: str, person: Person | None, run: Run) -> None:
        key = Instance.of(agent, person.name, person.uid).key if person else SERVICE
        self._stored = {"version": FORMAT_VERSION, "agent": agent, "person": person and person.name, "stores": key}
        self._try_lock()
        try:
            self._write(run)
        except OSError:
            os.close(self._fd)
            raise

    def end(self, run: Run) -> None:
        """If the disk is full, the file stays, and joins the chain later."""
        with contextlib.suppress(OSError, SandboxError), open(self._fd, "rb") as own_lock, locked():
            self._write(self._with_activity(run))
            own_lock.close()
            if not _awaits_restart(run):
                self.join_chain()

    def load(self) -> Run | None:
        """Return the run as it stands, or None if a power cut came before it was written."""
        with contextlib.suppress(ValueError, FileNotFoundError):
            for line in read_text(self._path).splitlines():
                self._stored = json.loads(line)
        return self._stored.get("run")

    def is_abandoned(self) -> bool:
        is_free = self._try_lock()
        os.close(self._fd)
        return is_free

    def as_record(self) -> dict[str, Any]:
        run = self._with_activity(self.run) if self.run["outcome"] == "running" else self.run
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

    def _with_activity(self, run: Run) -> Run:
        return _with_activity(run, Stores(self._stored["agent"], self._stored["stores"], None))

    def _try_lock(self) -> bool:
        self._fd = os.open(self._path, READ_WRITE, 0o600)
        os.lseek(self._fd, LOCKED_BYTE, os.SEEK_SET)
        return locks.try_lock(self._fd)

    def _write(self, run: Run) -> None:
        if changes := run.get("changes"):
            changes.update({"files": _cut(changes["files"]), "refs": _cut(changes["refs"])})
        self._stored["run"] = run
        with open(self._fd, "ab", closefd=False) as file:
            file.write(json.dumps(self._stored).encode() + b"\n")


def open_runs(chain: Chain) -> list[OpenRun]:
    return [OpenRun(chain, name) for name in chain.files(OPEN_SUFFIX)]


def close_abandoned(chain: Chain, restart: Run | None = None) -> OpenRun | None:
    """Move the runs that no process attends to the chain. Call this in a block of locked().

    `restart` is a service that starts now. If it is to share a record with a failed start, return that one, for the
    caller to discard.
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
                earlier = each
                continue
        each.join_chain()
    return earlier


def _awaits_restart(run: Run) -> bool:
    has_failed = run["outcome"] != "running" and run.get("status") != 0
    # The start can lie ahead, since it is rounded and the clock can be set back.
    return run["mode"] == "service" and has_failed and abs(time.time() - run["started"]) < RESTARTS_SECONDS


def _with_activity(run: Run, stores: Stores) -> Run:
    """Add the names that the instance's gateway has used since the run began."""
    since, incomplete = run["started"] - ACTIVITY_SECONDS, list(run["incomplete"])
    added = {}
    try:
        record = _activity_record(stores)
        for kind in ACTIVITY_ROOM:
            table = record.get(kind, {"names": {}, "forgot": 0})
            names = sorted(name for name, when in table["names"].items() if when >= since)
            added[kind] = _cut(names)
            if table["forgot"] >= since or added[kind] != names:
                incomplete.append(kind)
    except (OSError, SandboxError, ValueError, LookupError, TypeError, AttributeError):
        added, incomplete = {kind: [] for kind in ACTIVITY_ROOM}, [*run["incomplete"], *ACTIVITY_ROOM]
    return cast(Run, {**run, **added, "incomplete": incomplete})


def _activity_record(stores: Stores) -> dict[str, Any]:
    """Raise ValueError if it is lost, so that the run does not seem to have reached nothing."""
    # A read can come while the gateway is writing, and then finds nothing.
    for _attempt in range(3):
        if record := stores.read_record("activity"):
            return record
    path = f"{stores.folder}/activity.record"
    is_torn = os.path.exists(path) and os.path.getsize(path) > 0
    if is_torn or not os.path.isdir(layout.agent_folder(stores.agent)):
        raise ValueError("the record is torn, or was removed with its agent")
    return {}


def _cut(items: Iterable[Item]) -> list[Item]:
    """Return the items that fit in LIST_BYTES. A long text, such as a prompt, gives up its end."""
    kept: list[Any] = []
    room = LIST_BYTES
    for item in items:
        part = item[:LONGEST_ARGUMENT] if isinstance(item, str) else item
        if (size := len(json.dumps(part)) + 1) <= room:
            kept.append(part)
            room -= size
    return kept
