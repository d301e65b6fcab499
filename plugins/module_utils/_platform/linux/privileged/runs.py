"""The helper's side of one run: builds its sandbox, stands between it and the caller, and ends it with either."""

from __future__ import annotations

import contextlib
import os
import signal
import socket

from ...._broker.run_session import RunSession
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import LinuxLaunch
from ...._model.linux.confinement import SYSTEM_FOLDERS
from ...._model.plan import Plan
from ...._model.tiers import tier_of
from ...._state.access import plan_for_run
from ...._state.manifest import Manifest, host_lock, runtime_folder
from ...._state.secrets import private_variables
from ...._state.state_file import write_record
from ...._system.files import unlink
from ...._system.linux.terminals import open_terminal
from ...._system.posix.wire import Call
from ...posix.checkout_worker import CheckoutWorker
from ...posix.privileged.person import Person
from ..match_watcher import MatchWatcher
from . import confinement_check, idmap, instances, prewarm, temp_folders
from .mask_watcher import MaskWatcher
from .mounting import OpenMounts
from .sandbox import Sandbox, require
from .shared_mounts import lent_view
from .tier_hooks import ChooseHooks, TierHooks


def attend(hooks_for: ChooseHooks, caller: socket.socket, call: Call, person: Person | None) -> None:
    """`person` is None for root, whose runs join the service's instance."""
    plan = plan_for_run(call.agent, call.verb, call.words, person)
    tier = hooks_for(plan["launch"])
    run = _Run(caller, call, person, plan, tier)
    run.run_to_end()
    caller.close()
    if person and run.has_started:
        prewarm.keep(plan, run.launch, tier)


class _Run(RunSession):
    def __init__(self, caller: socket.socket, call: Call, person: Person | None, plan: Plan, tier: TierHooks) -> None:
        super().__init__(caller, call, person)
        self._plan, self._tier = plan, tier
        self.launch: LinuxLaunch = plan["launch"]
        self.has_started = False

    def carry_out(self, cleanup: contextlib.ExitStack) -> None:
        sandbox = self._build(cleanup)
        self.directory = self.launch["directory"]
        signal.signal(signal.SIGTERM, lambda _number, _frame: sandbox.kill())
        patterns = self._plan["people"]["patterns"] if self.person else []
        covers = MaskWatcher(sandbox.pid, self.launch["view"], self.launch["id"], self.person, patterns)
        cleanup.callback(covers.close)
        with contextlib.suppress(ConnectionError):
            self._start(sandbox, {**self._tier.environment(self.launch), **private_variables(self._plan)})
            self.relay(sandbox, covers)

    def _build(self, cleanup: contextlib.ExitStack) -> Sandbox:
        plan, person = self._plan, self.person
        # Before a person's home is made, which must land on the volume.
        require(confinement_check.check_disk(self.launch))
        cleanup.callback(temp_folders.sweep, self.launch["view"])
        if person:
            self.steward = steward = CheckoutWorker(person, plan["people"], self.call, watcher=MatchWatcher())
            cleanup.callback(self.finish, steward)
            places = steward.locations
            self.launch = instances.provide(plan, person, places, host_lock)
        require(confinement_check.check_profile(self.launch))
        sandbox = prewarm.take(plan, self.launch) if person else None
        if not sandbox:
            sandbox = Sandbox.start(plan, self.launch, "run", layout.slice_unit(plan["name"]), self._tier)
            try:
                sandbox.require_confinement(self.launch)
            except SandboxError:
                sandbox.end()
                raise
        cleanup.callback(sandbox.end)
        if person:
            # The view will need these, and the steward is still at work.
            for writable in (True, False) if places.root else ():
                with contextlib.suppress(OSError):
                    idmap.namespace_for(self.launch["id"], person.uid, person.gid, writable)
            opening = steward.opening()
            self.notes.extend(opening.notes)
            self.launch = {
                **self.launch,
                "view": lent_view(self.launch["view"], person, places, opening),
                "directory": places.directory or self.launch["directory"],
                "environment": {**self.launch["environment"], "PATH": ":".join(opening.search_path)},
            }
            runtime_folder("runs")
            cleanup.callback(unlink, layout.run_record(sandbox.unit))
            write_record(
                layout.run_record(sandbox.unit), {"uid": person.uid, "people": plan["people"], "launch": self.launch}
            )
        # A deploy or a stop ends the runs that it finds; this one may have started just after it looked.
        now = Manifest(plan["name"]).startable_plan()
        if (now["generation"], now.get("people")) != (plan["generation"], plan.get("people")):
            raise SandboxError("its policy changed just now. Try again.")
        with OpenMounts(self.launch["view"], self.launch["id"], person) as view:
            view.attach(sandbox.pid, self._tier)
        return sandbox

    def _start(self, sandbox: Sandbox, variables: dict[str, str]) -> None:
        call, launch = self.call, self.launch
        argv = [*(launch["command"] if call.verb == "run" else ()), *map(os.fsencode, call.words)]
        terminal: tuple[int, ...] = open_terminal(sandbox.pid, launch["id"]) if any(call.terminals) else ()
        variables = {**self.terminal_variables(), **variables} if terminal else variables
        visible = [entry["path"] for entry in launch["view"] if entry["kind"] in ("system", "grant", "lent")]
        # An image's own are in these places, and granting the host's would not be the remedy.
        visible += SYSTEM_FOLDERS if tier_of(launch).has_image_root else ()
        streams = self.take_streams(os.fsdecode(argv[0]), visible, launch["environment"]["PATH"], terminal, _is_pipe)
        sandbox.release(
            argv,
            variables,
            launch["directory"],
            streams,
            call.umask if self.person else None,
            self._tier.machine(launch),
        )
        self.has_started = self.was_killed = True
        for fd in {*terminal, *streams}:
            os.close(fd)


def _is_pipe(fd: int) -> bool:
    return os.readlink(f"/proc/self/fd/{fd}").startswith("pipe:")
