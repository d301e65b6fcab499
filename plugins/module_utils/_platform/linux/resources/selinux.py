"""SELinux: its state, and our policy module as a resource."""

from __future__ import annotations

import os
import tempfile

from ...._engine.files import File
from ...._engine.reconcile import State
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.facts import SelinuxFacts
from ...._model.linux.selinux import UNCONFINED_LOGIN, UNCONFINED_SERVICE
from ...._model.results import CheckResult
from ...._system.commands import error_output, find_program, output, run
from ...._system.files import read_text, write_atomically
from ...._system.linux.processes import Process

ENFORCE = "/sys/fs/selinux/enforce"


def mode() -> str | None:
    """Return "enforcing" or "permissive". A container sees its host's SELinux read-only, which counts as off."""
    if not os.path.exists(ENFORCE) or os.statvfs(ENFORCE).f_flag & os.ST_RDONLY:
        return None
    return "enforcing" if read_text(ENFORCE).strip() == "1" else "permissive"


def describe() -> SelinuxFacts | None:
    if not (state := mode()):
        return None
    return {"mode": state, "contexts": list(filter(_is_valid, (UNCONFINED_SERVICE, UNCONFINED_LOGIN)))}


def _is_valid(context: str) -> bool:
    """Ask the kernel, as security_check_context() does. The write changes nothing."""
    try:
        with open("/sys/fs/selinux/context", "r+b", buffering=0) as query:
            query.write(context.encode() + b"\0")
    except OSError:
        return False
    return True


def evidence(sandbox: Process) -> list[CheckResult]:
    """Return SELinux's state as evidence. No control depends on it."""
    if not (state := mode()):
        return []
    domain = sandbox.read("attr/current").strip("\0\n").split(":")[2]
    return [CheckResult("process.launch", True, f"SELinux is {state}, and the sandbox starts in the domain {domain}")]


class Module(File):
    """A module in CIL. semodule takes its name from the file, which stays as the record of what was installed."""

    def __init__(self, name: str, content: str) -> None:
        super().__init__(f"{layout.STATE}/{name}.cil", content)
        self.name, self.key = name, f"SELinux module {name}"

    def _is_installed(self) -> bool:
        # The list leaves out disabled modules.
        return bool(find_program("semodule")) and self.name in output("semodule", "--list-modules").split()

    def observe(self) -> State | None:
        stored, is_installed = super().observe(), self._is_installed()
        return {"installed": is_installed, **(stored or {})} if stored or is_installed else None

    def desired(self) -> State:
        return {"installed": True, **super().desired()}

    def apply(self, before: State | None) -> None:
        # The record comes last, so that a deploy that is killed half-way installs the module again.
        with tempfile.TemporaryDirectory() as folder:
            source = os.path.join(folder, os.path.basename(self.path))
            write_atomically(source, self.content.encode(), 0o644)
            done = run("semodule", "--install", source, "--enable", self.name, check=False)
        if done.returncode:
            raise SandboxError(f"SELinux rejects the module {self.name}, so nothing was loaded: {error_output(done)}")
        super().apply(before)

    def remove(self) -> None:
        if self._is_installed():
            run("semodule", "--remove", self.name)
        super().remove()
