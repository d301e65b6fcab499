"""What a service's scheduled task runs: it has the helper start the agent, logs its output and restarts it."""

from __future__ import annotations

import time

from ..._model.errors import SandboxError
from ..._model.windows.calls import RunCall
from ..._model.windows.layout import MAX_PAUSE
from ..._state.log_files import LogWriter, service_log
from ..._state.manifest import Manifest
from ..._state.service_record import config_hash_of, record_path, start_times
from ..._state.state_file import write_record
from ..._system.windows import messages
from ..._system.windows.host import begin_privileged_work
from .helper_client import Connection

FIRST_PAUSE = 2


def main(name: str) -> int:
    begin_privileged_work(create_state=False)
    log, restarts, pause = LogWriter(service_log(name)), 0, FIRST_PAUSE
    call: RunCall = {"verb": "service", "agent": name, "argv": [], "search_path": ""}

    def write(data: bytes) -> None:
        log.feed(data.replace(b"\r\n", b"\n"))

    def record(state: str, **fields: object) -> None:
        write_record(record_path(name), {"state": state, "restarts": restarts, "time": time.time(), **fields})

    while not (manifest := Manifest(name)).is_halted and manifest.current and manifest.current["service"]:
        began, outcome = time.monotonic(), dict[str, object]()
        try:
            config_hash, starts = config_hash_of(manifest.current), start_times(name)
            with Connection(messages.RUN, call) as connection:
                connection.run_reply(write, write)
                outcome = {"stamp": config_hash, "starts": starts}
                record("running", **outcome)
                connection.feed([messages.INPUT])
                status = connection.run_reply(write, write)["status"]
            log.feed(b"")
            log.write(f"agent-sandbox: it ended with status {status}")
            if not status:
                record("finished", **outcome)
                return 0
        except (SandboxError, OSError) as error:
            log.write(f"agent-sandbox: {error}")
            outcome = outcome or {"refused": str(error)}
        pause = FIRST_PAUSE if time.monotonic() - began > MAX_PAUSE else min(pause * 2, MAX_PAUSE)
        record("restarting", **outcome)
        time.sleep(pause)
        restarts += 1
    return 0
