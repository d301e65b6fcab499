"""What an agent's install left, as a resource. Its folder is named by a digest of the install and the code it reads."""

from __future__ import annotations

import hashlib
import os

from ...._engine.agent_folders import delete_tree
from ...._engine.builder import Builder
from ...._engine.reconcile import Resource, State
from ...._model import layout
from ...._model.archives import FOLDER, walk
from ...._model.errors import SandboxError
from ...._model.install import InstallJob, describe, install_key, tools_of
from ...._state.state_file import read_or_empty, write_record
from ...._system.commands import run
from .network import plan_network
from .package_managers import require_runtimes
from .registries import find_registries
from .runner import end_install, run_install


def _fingerprint(folder: str) -> str:
    """Every deploy and proof computes this, so it covers each file's size and time rather than its content."""
    total = hashlib.sha256(b"%o %d" % (os.lstat(folder).st_mode, os.lstat(folder).st_uid))
    for entry in walk(folder):
        found = entry.found
        details = (found.st_size, found.st_mtime_ns // 10**9) if entry.mode != FOLDER else ()
        total.update(ascii((entry.name, found.st_mode, found.st_uid, details)).encode())
    return total.hexdigest()[:32]


class Install(Resource):
    def __init__(self, path: str, job: InstallJob, builder: Builder) -> None:
        self._path, self._job, self._builder = path, job, builder
        self._agent, self._settings = job["launch"]["agent"], job["settings"]
        self.key = install_key(path)
        self._partial = f"{path}.partial"

    def _python(self) -> str | None:
        """A virtual environment stops working when the host moves on to another version of Python."""
        return os.path.realpath(layout.PYTHON) if "pip" in tools_of(self._settings) else None

    def observe(self) -> State | None:
        if not os.path.lexists(self._path):
            return None
        record, files = read_or_empty(f"{self._path}/record.json"), f"{self._path}/files"
        is_unchanged = os.path.isdir(files) and record.get("fingerprint") == _fingerprint(files)
        return self._state(is_unchanged, record.get("python") == self._python())

    def desired(self) -> State:
        return self._state(is_unchanged=True, fits_python=True)

    def _state(self, is_unchanged: bool, fits_python: bool) -> State:
        return {"runs": describe(self._settings), "intact": is_unchanged, "made for this Python": fits_python}

    def check_possible(self) -> None:
        require_runtimes(self._agent, self._settings)

    def forecast(self) -> str:
        return f"{self._agent} would run its install: {describe(self._settings)}"

    def apply(self, before: State | None) -> None:
        # Again, since the runtime may have been installed just now.
        self.check_possible()
        self._builder.manager.reload_if_outdated()
        try:
            self.remove_partial()
            os.mkdir(self._partial, 0o700)
            registries = find_registries(self._settings, self._builder.secrets_of(self._agent, "mirrors") or {})
            network = plan_network(self._job, registries, self._builder.secrets_of(self._agent, "keys") or {})
            files = f"{self._partial}/files"
            run_install(self._job, network, files, {plan["launch"]["id"] for plan in self._builder.coming_plans})
            write_record(f"{self._partial}/record.json", {"fingerprint": _fingerprint(files), "python": self._python()})
            # Without this, a power cut could leave the plan in force with empty files.
            run("sync", "--file-system", self._partial)
            self.remove()
            os.rename(self._partial, self._path)
        except (SandboxError, OSError) as error:
            raise SandboxError(f"Its install failed: {error}") from None
        finally:
            self.remove_partial()

    def remove_partial(self) -> None:
        end_install(self._agent)
        if os.path.lexists(self._partial):
            delete_tree(self._partial)

    def remove(self) -> None:
        delete_tree(self._path)
