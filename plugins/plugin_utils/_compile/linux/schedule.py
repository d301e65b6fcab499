"""`schedule` on Linux: a timer, and a unit that asks the helper for a run, as root's own `run` does."""

from __future__ import annotations

from ....module_utils._model import jobs, layout
from ....module_utils._model.linux.confinement import Settings
from ....module_utils._model.resources import ResourceSpec
from .units import HOST_PROGRAM, at_boot, unit, unless_halted

CONTROL = "process.launch"


def job_units(agent: str, schedule: str, host_settings: Settings) -> list[ResourceSpec]:
    """`host_settings` choose the journal and the SELinux context."""
    service, timer = jobs.service_unit(agent), jobs.timer_unit(agent, schedule)
    return [
        unit(
            service,
            CONTROL,
            Unit=[
                ("Description", f"Job of agent {agent}"),
                # The timer goes on during a stop, so a resume does not make up for the times in between.
                unless_halted(agent),
                ("Wants", "network-online.target"),
                ("After", f"{layout.HELPER_SOCKET_UNIT} network-online.target apparmor.service remote-fs.target"),
                ("StartLimitIntervalSec", "0"),
            ],
            Service=[
                # Not oneshot, with which a boot would not count as finished until a job that it made up for had.
                ("Type", "exec"),
                ("ExecStart", f"{HOST_PROGRAM} _job {agent}"),
                ("SyslogIdentifier", agent),
                # The output is the agent's, which must not choose a priority that reaches people's terminals.
                ("SyslogLevelPrefix", "no"),
                ("TimeoutStopSec", "10"),
                *host_settings,
            ],
        ),
        unit(
            timer,
            CONTROL,
            Unit=[("Description", f"Schedule of agent {agent}")],
            Timer=[("OnCalendar", schedule), ("Unit", service), ("Persistent", "yes"), ("AccuracySec", "1s")],
        ),
        at_boot(timer, "timers.target", CONTROL),
        {"kind": "schedule", "name": timer, "agent": agent, "schedule": schedule, "control": CONTROL},
    ]
