"""The systemd units that prove a host again, daily and after each boot."""

from __future__ import annotations

from ....module_utils._model.resources import ResourceSpec
from .units import HOST_PROGRAM, at_boot, unit

CONTROL = "proof.schedule"
SERVICE, DAILY, AFTER_BOOT = (
    "agent-sandbox.verify.service",
    "agent-sandbox.verify.timer",
    "agent-sandbox.verify-boot.timer",
)


def shared_units() -> list[ResourceSpec]:
    return [
        unit(
            SERVICE,
            CONTROL,
            Unit=[("Description", "Prove the agents' boundaries"), ("After", "multi-user.target")],
            Service=[("Type", "oneshot"), ("ExecStart", f"{HOST_PROGRAM} verify"), ("TimeoutStartSec", "1h")],
        ),
        # A calendar timer also makes up for a day that a laptop slept through.
        unit(
            DAILY,
            CONTROL,
            Unit=[("Description", "Prove the agents daily")],
            Timer=[("OnCalendar", "daily"), ("RandomizedDelaySec", "1h")],
        ),
        at_boot(DAILY, "timers.target", CONTROL),
        {"kind": "timer", "name": DAILY, "control": CONTROL},
        # Only a boot starts this one. Started by a deploy, it would be overdue and repeat that deploy's proof.
        unit(
            AFTER_BOOT,
            CONTROL,
            Unit=[("Description", "Prove the agents after boot")],
            Timer=[("OnStartupSec", "1min"), ("AccuracySec", "1s"), ("Unit", SERVICE)],
        ),
        at_boot(AFTER_BOOT, "timers.target", CONTROL),
    ]
