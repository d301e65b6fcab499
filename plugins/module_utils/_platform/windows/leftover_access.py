"""Revokes what an agent must no longer have: earlier plans' grants, and shares that people's runs left behind."""

from __future__ import annotations

from ..._engine.reconcile import Reconciler, Resource, State
from ..._model.errors import SandboxError
from ..._model.paths import inside_any
from ..._model.policy import FileRules
from ..._model.results import CheckResult
from ..._model.windows.specs import old_access_key
from ..._state.manifest import Manifest
from ..._system.files import remove_if_empty
from ..._system.windows.host import FOLDERS
from .helper_client import send_command
from .privileged.access import Access
from .privileged.share_records import IS_NOW_A_LINK, recorded_failures, revoke_all_shares


def _may_be_in_place(grant: Access) -> bool:
    try:
        return bool(grant.granted())
    except OSError:
        return True


class NoOldAccess(Resource):
    """Revokes before the new plan starts anything, because a file that a process has opened stays open to it."""

    def __init__(self, agent: str, files: FileRules) -> None:
        self.key = old_access_key(agent)
        self._agent, self._files = agent, files

    def _is_still_granted(self, path: str, mode: str) -> bool:
        granted = self._files["write"] + (self._files["read"] if mode == "read" else [])
        return inside_any(path, granted) and not inside_any(path, self._files["hide"])

    def _old_grants(self) -> list[Access]:
        """Return the grants of the manifest's plans that `files` does not cover, and that are still on their paths."""
        specs = [spec for plan in Manifest(self._agent).plans for spec in plan["prepare"] if spec["kind"] == "access"]
        grants = [
            Access(spec["path"], spec["trustees"], [mode])
            for spec in specs
            for mode in spec["modes"]
            if mode in ("read", "write") and not self._is_still_granted(spec["path"], mode)
        ]
        return [grant for grant in grants if _may_be_in_place(grant)]

    def observe(self) -> State:
        old_grants = sorted({grant.key for grant in self._old_grants()})
        return {"no longer granted": old_grants, "left by people's runs": recorded_failures(self._agent)}

    def desired(self) -> State:
        return {"no longer granted": [], "left by people's runs": []}

    def needs_agent_stopped(self) -> bool:
        """A running agent could make new files, which it would own, while the old ones are being taken from it."""
        return bool(self._old_grants())

    def apply(self, before: State | None) -> None:
        for grant in self._old_grants():
            try:
                grant.revoke_grant()
            except NotADirectoryError:
                raise SandboxError(f"The {grant.key} could not be removed. {IS_NOW_A_LINK}") from None
            except (SandboxError, OSError) as error:
                raise SandboxError(f"The {grant.key} could not be removed. {error}") from None
        # Only the helper knows which entries a live run needs.
        if recorded_failures(self._agent):
            failures: list[str] = send_command({"verb": "take_back", "agent": self._agent})["failures"]
            if failures:
                raise SandboxError(" ".join(failures))

    def removed(self) -> State | None:
        return self.observe()

    def remove(self) -> None:
        """Each grant is removed with its own plan."""


def revoke_leftover_access(manifest: Manifest) -> list[CheckResult]:
    """Try again to remove the entries that the plan in force does not grant, and say whether any are left."""
    claim = "no entry is left from an earlier grant or run"
    try:
        Reconciler(check_mode=False).ensure(NoOldAccess(manifest.name, manifest.proved_plan()["files"]))
    except (SandboxError, OSError) as error:
        return [CheckResult("files.write", False, claim, f"an entry is left from an earlier grant or run: {error}")]
    return [CheckResult("files.write", True, claim)]


def release(name: str | None) -> None:
    if name:
        revoke_all_shares(name)
    else:
        remove_if_empty(FOLDERS.python_site)
