"""What a schedule's unit runs, as root: the client of one run, which also stores how that ended for `status`."""

from __future__ import annotations

import contextlib
import os
import time

from .._model import jobs
from .._model.errors import SandboxError
from .._model.jobs import JobOutcome, JobResult
from .._model.results import record_text
from .._state.manifest import Manifest, host_lock
from .._state.state_file import read_or_empty
from .._system.exits import OWN_FAILURE, TIMED_OUT, exit_status, print_error
from .._system.files import write_atomically

# All that the run needs is loaded now, since an upgrade may replace the program while this waits.
from . import key_renewal_child, refused_hosts  # noqa: F401  # pylint: disable=unused-import
from .posix_client import run_to_end


def main(agent: str) -> int:
    # A deploy starts the timer before its plan is in force, and refuses a run that starts as it switches.
    with host_lock():
        manifest = Manifest.of_deployed(agent)
    if manifest.is_halted or not (manifest.current and manifest.current["policy"].get("schedule")):
        print_error(f"this job is skipped, because {agent} is stopped or no longer has a schedule.")
        return 0
    record, started = read_or_empty(jobs.record_file(agent)), int(time.time())
    _store(agent, jobs.lost(record["started"]) if record.get("started") else record.get("last"), started)
    outcome, status, reason = _run(agent)
    _store(agent, JobResult(outcome=outcome, started=started, ended=int(time.time()), status=status, reason=reason))
    if outcome == "timed-out":
        return TIMED_OUT
    return OWN_FAILURE if status is None else status


def _run(agent: str) -> tuple[JobOutcome, int | None, str]:
    try:
        wait_status, timed_out = run_to_end("job", agent, [], {"unattended": True})
    except (SandboxError, OSError) as error:
        print_error(str(error))
        return "refused", None, str(error)
    status = exit_status(wait_status)
    if timed_out:
        return "timed-out", status, ""
    if status is None:
        return "killed", None, ""
    return "failed" if status else "succeeded", status, ""


def _store(agent: str, last: JobResult | None, started: int | None = None) -> None:
    record = {"last": last, "started": started, "pid": os.getpid()}
    # The agent may have been removed meanwhile, and its folder must not be made again.
    with contextlib.suppress(FileNotFoundError):
        write_atomically(jobs.record_file(agent), record_text(record).encode(), 0o600)
