"""A Seatbelt profile on disk, as a resource."""

from __future__ import annotations

from collections.abc import Sequence

from ...._engine.files import File
from ...._engine.reconcile import State
from ...._model.errors import SandboxError
from ...._model.macos.seatbelt import SANDBOX_EXEC, Rule, parameter_options
from ...._system.commands import error_output, run


class Profile(File):
    """It is stored only once a program has started under it."""

    def __init__(self, path: str, content: str, rules: Sequence[Rule]) -> None:
        super().__init__(path, content)
        self.rules = rules

    def test(self) -> None:
        done = run(SANDBOX_EXEC, "-p", self.content, *parameter_options(self.rules), "/usr/bin/true", check=False)
        if done.returncode:
            cause = error_output(done) or f"/usr/bin/true ended with status {done.returncode} under it"
            raise SandboxError(f"Seatbelt rejects the profile {self.path}, so it was not stored: {cause}")

    def apply(self, before: State | None) -> None:
        self.test()
        super().apply(before)
