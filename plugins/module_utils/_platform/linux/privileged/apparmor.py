"""AppArmor profiles: compiled first, then loaded, then stored for the next boot."""

from __future__ import annotations

import glob
import os

from ...._engine.files import File
from ...._engine.reconcile import State
from ...._model.errors import SandboxError
from ...._system.commands import error_output, run
from ...._system.files import read_text, unlink

SECURITY_FS = "/sys/kernel/security/apparmor"


def is_enabled() -> bool:
    try:
        is_on = read_text("/sys/module/apparmor/parameters/enabled").strip() == "Y"
    except OSError:
        return False
    return is_on and os.path.exists(f"{SECURITY_FS}/profiles")


def loaded_mode(name: str) -> str | None:
    if is_enabled():
        for line in read_text(f"{SECURITY_FS}/profiles").splitlines():
            profile, _space, mode = line.rpartition(" ")
            if profile == name:
                return mode.strip("()")
    return None


class Profile(File):
    def __init__(self, name: str, content: str) -> None:
        super().__init__(f"/etc/apparmor.d/{name}", content)
        self.name = name

    def observe(self) -> State | None:
        stored, mode = super().observe(), loaded_mode(self.name)
        return {"loaded": mode, **(stored or {})} if stored or mode else None

    def desired(self) -> State:
        return {"loaded": "enforce", **super().desired()}

    def parse(self, *options: str) -> bytes:
        done = run("apparmor_parser", "--skip-cache", "--quiet", *options, data=self.content.encode(), check=False)
        if done.returncode:
            raise SandboxError(f"AppArmor rejects the profile {self.name}, so nothing was loaded: {error_output(done)}")
        return done.stdout

    def apply(self, before: State | None) -> None:
        compiled = self.parse("--stdout")
        run("apparmor_parser", "--skip-cache", "--replace", "--binary", data=compiled)
        super().apply(before)

    def remove(self) -> None:
        if loaded_mode(self.name):
            with open(f"{SECURITY_FS}/.remove", "w", encoding="utf-8") as stream:
                stream.write(self.name)
        for cached in glob.glob(f"/var/cache/apparmor/*/{glob.escape(self.name)}"):
            unlink(cached)
        super().remove()
