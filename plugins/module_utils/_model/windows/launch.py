"""The launch specs of plans for Windows."""

from __future__ import annotations

from typing import cast

from ..launch import Launch
from ..plan import Plan
from ..policy import FileRules, Limits


class WindowsLaunch(Launch):
    account: str
    contained: bool  # Whether it runs in an AppContainer.
    profile: None
    code: str | None
    files: FileRules
    limits: Limits  # Those of the job object: `cpu` is in ten-thousandths of the whole machine.
    path: list[str]
    texts: dict[str, str]  # The contents of files.config, by path.
    text_variables: dict[str, str]  # The variables that name those files.
    firewall_waived: bool
    fixed: list[str]  # Rights that cannot be taken from a running process.


class WindowsSandboxLaunch(Launch):
    account: None
    profile: None
    code: None
    limits: Limits
    sandbox_file: str
    claims: dict[str, str]  # By control, what the .wsb file does for it.
    fixed: list[str]


def windows_launch(plan: Plan) -> WindowsLaunch:
    """Only for a plan for which windows_sandbox_launch() returns None."""
    return cast(WindowsLaunch, plan["launch"])


def windows_sandbox_launch(plan: Plan) -> WindowsSandboxLaunch | None:
    return cast(WindowsSandboxLaunch, plan["launch"]) if "sandbox_file" in plan["launch"] else None
