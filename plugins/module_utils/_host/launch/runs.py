"""The helper's side of one run: builds its sandbox, stands between it and the caller, and ends it with either."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket

from ..._engine.errors import SandboxError
from ..._engine.fence import SYSTEM_FOLDERS
from ..._engine.files import unlink
from .. import layout
from ..manifest import Manifest, Plan, host_lock, runtime_folder, write_record
from ..people import instances
from ..people.loan import lent_view
from ..people.person import Person
from ..people.records import Instance
from ..people.steward import Steward
from ..secrets import private_variables
from ..status import plan_for_run
from ..tiers.interface import environment
from . import guard, idmap, spares, temp, wire
from .guard import Launch
from .sandbox import Sandbox, require
from .terminals import open_terminal
from .view import View
from .wire import Call


def attend(caller: socket.socket, call: Call, person: Person | None) -> None:
    """`person` is None for root, whose runs join the service's instance."""
    plan = plan_for_run(call.agent, call.verb, call.words, person)
    run = _Run(caller, call, person, plan)
    run.see_through()
    caller.close()
    if person and run.has_started:
        spares.keep(plan, run.launch)


class _Run:
    def __init__(self, caller: socket.socket, call: Call, person: Person | None, plan: Plan) -> None:
        self._caller, self._call, self._person, self._plan = caller, call, person, plan
        self.launch: Launch = plan["launch"]
        self._notes: list[str] = []
        self._steward: Steward | None = None
        self._was_killed = False
        self.has_started = False

    def see_through(self) -> None:
        last_words: dict[str, object] = {"notes": self._notes}
        try:
            with contextlib.ExitStack() as cleanup:
                sandbox = self._build(cleanup)
                signal.signal(signal.SIGTERM, lambda _number, _frame: sandbox.kill())
                with contextlib.suppress(ConnectionError):
                    self._start(sandbox, {**environment(self.launch), **private_variables(self._plan)})
                    self._relay(sandbox)
        except (SandboxError, OSError) as error:
            last_words["refused"] = f"refusing to start {self._call.agent}: {error}"
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            wire.send(self._caller, last_words)
        except OSError:
            if self._person and self._notes:
                instance = Instance.of(self._call.agent, self._person.name, self._person.uid)
                instance.keep_untold([*instance.untold(), f"from an earlier run in {self.launch['directory']}:", *self._notes])

    def _build(self, cleanup: contextlib.ExitStack) -> Sandbox:
        plan, person = self._plan, self._person
        # Before a person's home is made, which must land on the volume.
        require(guard.host_facts({**self.launch, "profile": None}))
        cleanup.callback(temp.sweep, self.launch["view"])
        if person:
            self._steward = steward = Steward(person, plan["people"], self._call)
            cleanup.callback(lambda: self._notes.extend(steward.dismiss(self._was_killed)))
            places = steward.next_message()
            self.launch = instances.provide(plan, person, places, host_lock)
        require(guard.host_facts(self.launch))
        sandbox = spares.take(plan, self.launch) if person else None
        if not sandbox:
            sandbox = Sandbox.start(plan, self.launch, "run", layout.slice_unit(plan["name"]))
            try:
                sandbox.require_fence(self.launch)
            except SandboxError:
                sandbox.end()
                raise
        cleanup.callback(sandbox.end)
        if person:
            # The view will need these, and the steward is still at work.
            for writable in (True, False) if places["root"] else ():
                with contextlib.suppress(OSError):
                    idmap.namespace_for(self.launch["id"], person.uid, person.gid, writable)
            opening = steward.next_message()
            self._notes.extend(opening["notes"])
            self.launch = {
                **self.launch,
                "view": lent_view(self.launch["view"], person, places, opening),
                "directory": places["directory"] or self.launch["directory"],
                "environment": {**self.launch["environment"], "PATH": ":".join(places["path"])},
            }
            runtime_folder("runs")
            cleanup.callback(unlink, layout.run_record(sandbox.unit))
            write_record(layout.run_record(sandbox.unit), {"uid": person.uid, "people": plan["people"], "launch": self.launch})
        # A deploy or a stop ends the runs that it finds; this one may have started just after it looked.
        now = Manifest(plan["name"]).startable_plan()
        if (now["generation"], now.get("people")) != (plan["generation"], plan.get("people")):
            raise SandboxError("its policy changed just now. Try again.")
        with View(self.launch["view"], self.launch["id"], person) as view:
            view.attach(sandbox.pid)
        return sandbox

    def _start(self, sandbox: Sandbox, variables: dict[str, str]) -> None:
        call, launch = self._call, self.launch
        argv = [*(launch["command"] if call.verb == "run" else ()), *map(os.fsencode, call.words)]
        terminal: tuple[int, ...] = open_terminal(sandbox.pid, launch["id"]) if any(call.terminals) else ()
        if terminal:
            variables = {
                **{name: value for name, value in call.variables.items() if name in wire.TERMINAL_VARIABLES and value.isascii()},
                **variables,
            }
        wire.send(self._caller, self._welcome(os.fsdecode(argv[0])), terminal[:1])
        self._notes.clear()
        pipes = socket.recv_fds(self._caller, 1, 3)
        # The agent must never hold the caller's own terminal, files or sockets.
        if not pipes[0] or len(pipes[1]) != call.terminals.count(False) or not all(map(_is_pipe, pipes[1])):
            raise ConnectionAbortedError
        waiting = list(pipes[1])
        streams = [terminal[1] if is_terminal else waiting.pop(0) for is_terminal in call.terminals]
        sandbox.release(argv, variables, launch["directory"], streams, call.umask if self._person else None, launch.get("machine"))
        self.has_started = self._was_killed = True
        for fd in (*terminal, *pipes[1]):
            os.close(fd)

    def _welcome(self, program: str) -> dict[str, object]:
        if not self._person:
            return {}
        instance = Instance.of(self._call.agent, self._person.name, self._person.uid)
        if untold := instance.untold():
            instance.keep_untold([])
            self._notes[:0] = untold
        visible = [entry["path"] for entry in self.launch["view"] if entry["kind"] in ("system", "grant", "lent")]
        # An image's own are in these places, and granting the host's would not be the remedy.
        visible += SYSTEM_FOLDERS if "image" in self.launch else ()
        search_path = self.launch["environment"]["PATH"].split(":")
        return {"notes": self._notes, "sight": {"program": program, "visible": visible, "search_path": search_path, "home": self._person.home}}

    def _relay(self, sandbox: Sandbox) -> None:
        """Passes signals in and statuses out, until the command or the caller has gone."""
        stewards = [self._steward.channel] if self._steward else []
        with open(f"/proc/{sandbox.pid}/mountinfo", "rb") as mounts:
            while True:
                readable, _writable, remounted = select.select([self._caller, sandbox.channel, *stewards], [], [mounts])
                if sandbox.channel in readable:
                    status = sandbox.next_status()
                    is_over = status is None or not os.WIFSTOPPED(status)
                    self._was_killed = not is_over or status in (None, signal.SIGKILL)
                    wire.send(self._caller, {"status": status})
                    if is_over:
                        return
                elif self._caller in readable:
                    if not (signals := self._caller.recv(64)):
                        return
                    sandbox.pass_on(signals)
                elif readable:
                    # The steward has gone, and the next run in this checkout would take this one for dead.
                    stewards.clear()
                    sandbox.kill()
                elif remounted:
                    self._cover_again(sandbox)

    def _cover_again(self, sandbox: Sandbox) -> None:
        """When an editor on the host replaces a file, the mount on it falls off."""
        try:
            mounted = {mount.path for mount in guard.Process(sandbox.pid).mounts}
            guards = [entry for entry in self.launch["view"] if entry["kind"] == "hide" or (entry.get("pinned") and not entry["write"])]
            if fallen := [{**entry, "optional": True} for entry in guards if entry["path"] not in mounted]:
                with View(fallen, self.launch["id"], self._person) as view:
                    view.mend(sandbox.pid)
        except (SandboxError, OSError) as error:
            if sandbox.is_alive():
                self._notes.append(f"the run was ended, because a protected path was replaced: {error}")
                sandbox.kill()


def _is_pipe(fd: int) -> bool:
    return os.readlink(f"/proc/self/fd/{fd}").startswith("pipe:")
