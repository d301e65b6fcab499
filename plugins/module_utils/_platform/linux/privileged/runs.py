"""Linux's part of a run. `_broker/run.py` has the sequence, and says what each step is for."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import stat
import time

from ...._broker.run import require_confined
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import SERVICE_VARIABLES
from ...._model.layout import SYSTEM_FOLDERS
from ...._model.messages import Call
from ...._model.plan import Plan, linux_launch
from ...._model.results import CheckResult
from ...._model.tiers import tier_of
from ...._state.instances import Instance
from ...._state.manifest import agent_names, runtime_folder
from ...._state.secrets import private_variables
from ...._state.state_file import write_record
from ...._system.files import unlink
from ...._system.linux.terminals import open_terminal
from ...posix.privileged.person import Person
from ...posix.privileged.refusals import add_refusals
from ...posix.privileged.run_session import RunSession
from ...posix.privileged.time_limit import DEFAULT_JOB_TIMEOUT
from ...posix.privileged.worker_process import CheckoutWorker, Work, become_person
from . import confinement_check, idmap, mount_points, prewarm, temp_folders
from .fuse_shares import FuseShares
from .instances import LinuxInstanceMaker
from .mask_watcher import MaskWatcher
from .mounting import OpenMounts
from .root_checkouts import WorkerAccount, root_as_person
from .sandbox_start import SandboxStart
from .shared_mounts import with_shared_mounts
from .tier_hooks import ChooseHooks

NULL_DEVICE = os.makedev(1, 3)


def attend(hooks_for: ChooseHooks, work: Work, caller: socket.socket, call: Call, person: Person | None) -> None:
    """Handle one run, in the helper's child. `after_hangup` holds work that the caller need not wait for."""
    if not person and call.get("checkout"):
        person = root_as_person(call["agent"])
    session = RunSession(caller, call, person, work)
    with contextlib.ExitStack() as after_hangup:
        if call["verb"] == "job" and not person and call["agent"] in agent_names():
            # systemd starts one job at a time, but a sandbox outlasts a caller that was killed, by a few seconds.
            lock = after_hangup.enter_context(open(os.path.join(runtime_folder("jobs"), call["agent"]), "wb"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        session.run(lambda plan, cleanup: LinuxRun(session, plan, hooks_for, cleanup, after_hangup))


class LinuxRun:
    """The sandbox starts with an empty root while the checkout worker is busy, and gets its mounts in connect()."""

    def __init__(
        self,
        session: RunSession,
        plan: Plan,
        hooks_for: ChooseHooks,
        cleanup: contextlib.ExitStack,
        after_hangup: contextlib.ExitStack,
    ) -> None:
        self._session, self._plan, self._cleanup, self._after_hangup = session, plan, cleanup, after_hangup
        self._launch = linux_launch(plan)
        self._tier = hooks_for(self._launch)
        # Before a person's home is made, which must land on the volume.
        require_confined(confinement_check.check_disk(self._launch))
        cleanup.callback(temp_folders.sweep, self._launch["view"])
        self._fuse: FuseShares | None = None
        # What must last until the sandbox has ended.
        self._held = cleanup.enter_context(contextlib.ExitStack())

    def open_checkout(self) -> None:
        person = self._session.person
        give_up_root = WorkerAccount(self._plan).become if person and person.uid == 0 else become_person
        self._worker = self._session.start_worker(self._plan, self._cleanup, layout.INSIDE_GIT, give_up_root)
        self._maker = LinuxInstanceMaker(self._plan, self._worker.policy, self._worker.locations)

    def instance_maker(self) -> LinuxInstanceMaker:
        return self._maker

    def share_checkout(self, instance: Instance) -> None:
        # The checkout itself is mounted in connect(), once the worker has prepared it.
        self._launch, self._folder = self._maker.launch_for(instance, self._worker.person.home), instance.folder
        # The FUSE server has the person's rights, which must not be root's.
        if self._worker.policy.get("fuse") and self._worker.person.uid != 0:
            self._fuse = FuseShares(self._worker.person, self._launch["id"])
            self._cleanup.callback(self._fuse.close)

    def start(self) -> None:
        plan, launch = self._plan, self._launch
        require_confined(confinement_check.check_profile(launch))
        prewarmed = prewarm.take(plan, launch) if self._session.person else None
        self._is_prewarmed = prewarmed is not None
        slice_unit = layout.slice_unit(plan["name"])
        if prewarmed:
            self._sandbox = prewarmed
            self._make_idmaps()
        else:
            starting = SandboxStart(plan["generation"], launch, "run", slice_unit, self._tier)
            self._make_idmaps()
            self._sandbox = starting.wait()
        self._cleanup.callback(self._sandbox.end)

    def _make_idmaps(self) -> None:
        """Make these while systemd and the worker are busy. If that fails, the mounts try again and name the cause."""
        if (person := self._session.person) and self._worker.locations.root:
            with contextlib.suppress(SandboxError, OSError):
                for writable in (True, False):
                    idmap.namespace_for(self._launch["id"], person.uid, person.gid, writable)

    def check_confinement(self) -> list[CheckResult]:
        # prewarm.take() has just made the same checks, and returns only a sandbox that passed them.
        return [] if self._is_prewarmed else self._sandbox.check_for_admission(self._launch)

    def connect(self) -> None:
        session, sandbox, person = self._session, self._sandbox, self._session.person
        if person:
            self._add_checkout(self._worker)
        launch, call = self._launch, session.call
        with OpenMounts(launch["view"], launch["id"], person, self._fuse) as mounts:
            mounts.attach(sandbox.pid, self._tier)
        signal.signal(signal.SIGTERM, lambda _number, _frame: sandbox.kill())
        patterns = self._worker.policy["patterns"] if person else []
        self._masks = MaskWatcher(sandbox.pid, launch["view"], launch["id"], person, patterns, self._fuse)
        self._cleanup.callback(self._masks.close)

        self._argv = [*(launch["command"] if call["verb"] in ("run", "job") else ()), *call["argv"]]
        self._variables = {**self._tier.environment(launch), **private_variables(self._plan)}
        if call["verb"] == "job":
            self._variables = {**SERVICE_VARIABLES, **self._variables}
        terminal = open_terminal(sandbox.pid, launch["id"]) if any(call["terminals"]) else ()
        visible = [mount["path"] for mount in launch["view"] if mount["kind"] in ("system", "grant", "lent")]
        if tier_of(launch).has_image_root:
            # The image's own programs are there, so granting the host's would not be the remedy.
            visible += SYSTEM_FOLDERS
        search_path = launch["environment"]["PATH"]
        self._streams = session.take_streams(self._plan, self._argv[0], visible, search_path, terminal, _is_safe)

    def _add_checkout(self, worker: CheckoutWorker) -> None:
        """Put what the worker reports into the launch spec, and record the run for a deploy that revokes something."""
        launch, person, locations = self._launch, worker.person, worker.locations
        ready = worker.wait_until_ready()
        self._session.notes.extend(ready.notes)
        self._launch = {
            **launch,
            "view": with_shared_mounts(launch["view"], person, locations, ready),
            "directory": locations.directory or launch["directory"],
            "environment": {**launch["environment"], "PATH": ":".join(ready.search_path)},
        }
        self._held.enter_context(mount_points.in_use(self._folder, self._launch["view"]))
        runtime_folder("runs")
        record = layout.run_record(self._sandbox.unit)
        self._cleanup.callback(unlink, record)
        write_record(record, {"uid": person.uid, "people": worker.policy, "launch": self._launch})

    def admit(self) -> None:
        launch, machine = self._launch, self._tier.machine(self._launch)
        umask, setting = self._session.umask, self._session.setting(self._plan)
        self._admitted_at = time.time()
        self._sandbox.release(
            self._argv, self._variables, launch["directory"], self._streams, umask, machine, setting=setting
        )
        if self._session.person:
            self._after_hangup.callback(prewarm.keep, self._plan, launch, self._tier)

    def attend(self) -> None:
        call, timeout = self._session.call, self._plan["policy"].get("timeout", 0)
        if call["verb"] == "job":
            timeout = timeout or DEFAULT_JOB_TIMEOUT
        self._session.relay(self._sandbox, self._masks, timeout if call.get("unattended") else 0)
        path = layout.refusals_file(confinement_check.instance_of(self._launch))
        add_refusals(self._session.last_reply, path, self._admitted_at)


def _is_safe(fd: int) -> bool:
    """Accept a nameless pipe, a file in memory that nobody can change, and /dev/null, which the stub replaces."""
    name = os.readlink(f"/proc/self/fd/{fd}")
    if name.startswith("/memfd:"):
        return bool(fcntl.fcntl(fd, fcntl.F_GET_SEALS) & fcntl.F_SEAL_WRITE)
    return name.startswith("pipe:") or (stat.S_ISCHR((found := os.fstat(fd)).st_mode) and found.st_rdev == NULL_DEVICE)
