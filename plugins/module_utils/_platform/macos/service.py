"""An agent's service: root's process under launchd, which starts the sandbox, keeps its log and ends all of it."""

from __future__ import annotations

import os
import signal
import time

from ..._broker.run import require_confined, require_in_force
from ..._model.audit import RunDetails
from ..._model.errors import SandboxError
from ..._model.launch import SERVICE_VARIABLES
from ..._model.macos import layout
from ..._state import audit
from ..._state.log_files import LogWriter, service_log
from ..._state.manifest import Manifest, runtime_folder
from ..._state.service_record import admission_record, config_hash_of, record_path, start_times
from ..._state.state_file import write_record
from ..._system.exits import OWN_FAILURE, exit_status
from ..._system.files import unlink
from .output import drain, keep_log
from .privileged import launchd
from .privileged.instances import Identity
from .privileged.launch import Launcher
from .privileged.running import end_orphaned
from .privileged.sandbox import START_SECONDS, Sandbox, check_seatbelt


def serve(name: str) -> int:
    """launchd starts it again unless this returns 0."""
    manifest, log = Manifest.of_deployed(name), LogWriter(service_log(name))
    if manifest.is_halted:
        return 0
    runtime_folder("admitted")
    record: dict[str, object] = {"restarts": admission_record(name).get("restarts", -1) + 1}
    output, theirs = os.pipe()
    os.set_blocking(output, False)
    try:
        plan = manifest.startable_plan()
        if not plan["service"]:
            raise SandboxError("its policy has no service.")
        end_orphaned()
        details = RunDetails()
        recording = audit.recording(plan, "service", [], None, details)
        with recording, Sandbox(name, "service", {"generation": plan["generation"]}) as sandbox:
            record["stamp"] = config_hash_of(plan)
            launcher = Launcher(plan, Identity.of_service(plan), sandbox)
            launcher.variables = {**SERVICE_VARIABLES, **launcher.variables}
            launcher.start([os.open(os.devnull, os.O_RDONLY), theirs, theirs])
            record["starts"] = start_times(name)
            require_confined([check_seatbelt(sandbox.pid)])
            require_in_force(plan)
            launcher.admit(launcher.command(), job_signals=[signal.SIGTERM])
            details["status"] = None
            write_record(record_path(name), record)
            status = keep_log(sandbox, output, log)
            details["status"] = exit_status(status)
    except (SandboxError, OSError) as error:
        drain(output, log)
        log.write(f"refusing to start {name}: {error}")
        write_record(record_path(name), {**record, "refused": str(error)})
        return OWN_FAILURE
    audit.seal(audit.chain_of(name, None))
    drain(output, log)
    code = os.waitstatus_to_exitcode(signal.SIGKILL if status is None else status)
    log.write(f"{name} ended with status {code}." if code >= 0 else f"{name} ended with signal {-code}.")
    write_record(record_path(name), {**record, "finished": code == 0})
    return code if code >= 0 else 128 - code


def restart_services(agents: list[str]) -> dict[str, str]:
    causes = {}
    for name in agents:
        try:
            launchd.unload(layout.service_label(name))
            unlink(record_path(name))
            launchd.load(layout.service_label(name))
        except SandboxError as error:
            causes[name] = str(error)
    deadline = time.monotonic() + START_SECONDS
    for name in (name for name in agents if name not in causes):
        while not (record := admission_record(name)) and time.monotonic() < deadline and not Manifest(name).is_halted:
            time.sleep(0.02)
        if not record:
            causes[name] = f"it never reached the launcher. See {layout.LAUNCHD_LOG}."
        elif record.get("refused"):
            causes[name] = record["refused"]
    return causes
