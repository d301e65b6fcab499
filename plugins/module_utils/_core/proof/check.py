"""One thing that the probe attempts, and what its outcome shows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..._model.evidence import Evidence

Act = tuple[object, ...]

SECRET_VARIABLE = "SANDBOX_CANARY_SECRET"


class Check(NamedTuple):
    control: str
    description: str
    act: Act
    must_work: bool = False
    # The same act, aimed from outside. A refusal inside proves nothing unless this one succeeds.
    twin: Act | None = None
    # Why a failure of this act shows nothing. It then leaves the control untested, and does not fail the proof.
    excuse: str | None = None

    @property
    def method(self) -> str:
        return (
            "inspected"
            if str(self.act[0]) in ("find_writable_mount", "find_writable", "find_inode", "find_path")
            else "attempted"
        )

    def weigh(self, evidence: Evidence, refusal: str | None, outside: Mapping[Act, str | None]) -> None:
        """`outside` holds how each twin was refused, or None."""
        holds = (refusal is None) == self.must_work
        if holds and self.twin and outside[self.twin]:
            return  # The host refuses it to everybody.
        outcome = "worked" if refusal is None else f"{'refused' if holds else 'failed'} ({refusal})"
        if not holds and self.excuse:
            evidence.excuse(self.control, f"{self.description}: {outcome}. {self.excuse}")
            return
        paired = "; outside it works" if holds and self.twin else ""
        evidence.add(self.control, holds, self.method, f"{self.description}: {outcome}{paired}")


def refusal_of(control: str, description: str, *act: object) -> Check:
    return Check(control, description, act, twin=act)
