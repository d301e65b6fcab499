"""What a service's scheduled task runs: it has the helper start the agent, keeps the log, and starts it again when it fails."""

from __future__ import annotations

import time

from ..._model.errors import SandboxError
from ..._state.log_files import LogWriter, service_log
from ..._state.manifest import Manifest
from ..._state.service_record import record_path, stamp, start_times
from ..._state.state_file import write_record
from ..._system.windows import messages
from ..._system.windows.host import begin_privileged_work
from .helper_client import Call

FIRST_PAUSE, LONGEST_PAUSE = 2, 60


def main(name: str) -> int:
    begin_privileged_work(make=False)
    log, restarts, pause = LogWriter(service_log(name)), 0, FIRST_PAUSE

    def write(data: bytes) -> None:
        log.feed(data.replace(b"\r\n", b"\n"))

    def note(state: str, **fields: object) -> None:
        write_record(record_path(name), {"state": state, "restarts": restarts, "time": time.time(), **fields})

    while not (manifest := Manifest(name)).is_halted and manifest.current and manifest.current["service"]:
        began, outcome = time.monotonic(), dict[str, object]()
        try:
            taken_in, starts = stamp(manifest.current), start_times(name)
            with Call("run", agent=name, how="service", words=[], console=None) as call:
                call.answer(write, write)
                outcome = {"stamp": taken_in, "starts": starts}
                note("running", **outcome)
                call.feed([messages.INPUT])
                status = call.answer(write, write)["status"]
            log.feed(b"")
            log.write(f"agent-sandbox: it ended with status {status}")
            if not status:
                note("finished", **outcome)
                return 0
        except (SandboxError, OSError) as error:
            log.write(f"agent-sandbox: {error}")
            outcome = outcome or {"refused": str(error)}
        pause = FIRST_PAUSE if time.monotonic() - began > LONGEST_PAUSE else min(pause * 2, LONGEST_PAUSE)
        note("restarting", **outcome)
        time.sleep(pause)
        restarts += 1
    return 0
