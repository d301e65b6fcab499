"""What a host lacks. The preflight lists these findings, and a deploy refuses, waives or warns by the same ones.

To add one, gather its fact in _platform/NAME/facts.py, and yield it from host_findings() in NAME/findings.py here.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...module_utils._model import layout
from ...module_utils._model.facts import Facts
from ...module_utils._model.policy_keys import value_at
from .._policy.load import Policy
from .._policy.problems import Problems

EVERY_AGENT = ("every agent",)


class Finding(NamedTuple):
    """A finding that has neither `blocks` nor `controls` is a warning at each deploy."""

    # A stable name for programs. docs/preflight.md lists them.
    id: str
    # A clause that can follow "because", without a full stop.
    cause: str
    # A sentence that says what to do, without its last full stop.
    remedy: str
    # What a deploy refuses: EVERY_AGENT, or agents with any of these settings, such as "users" or "isolation: vm".
    blocks: tuple[str, ...] = ()
    # The controls that cannot be enforced. Each control's record says whether that takes a waiver.
    controls: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return f"{self.cause}. {self.remedy}"


def name_collisions(facts: Facts) -> Iterator[Finding]:
    """Yield what is in the way of our own account and program, on any platform."""
    if collision := facts["gateway"]["collision"]:
        yield Finding("account-taken", collision, "No account is ever adopted: rename that one", EVERY_AGENT)
    if facts.get("foreign_program"):
        yield Finding("program-taken", f"{layout.PROGRAM} is some other program", "Move it away", EVERY_AGENT)


def refuse_blocked(findings: Iterable[Finding], policies: list[Policy], problems: Problems) -> None:
    for finding in findings:
        if finding.blocks == EVERY_AGENT:
            problems.add("host", finding.text)
            continue
        for setting in finding.blocks:
            key, _colon, value = setting.partition(": ")
            for policy in policies:
                found = value_at(policy.settings, key)
                if found and value in ("", found):
                    subject = value or "this"
                    problems.add(f"{policy.where}.{key}", f"{subject} cannot work here, because {finding.text}")


def warnings(findings: Iterable[Finding]) -> list[str]:
    return [f"{finding.text}." for finding in findings if not finding.blocks and not finding.controls]


def unenforceable(findings: Iterable[Finding]) -> dict[str, str]:
    """Return the cause for each control that the host cannot enforce."""
    return {control: finding.cause for finding in findings for control in finding.controls}
