"""Denies the files in a hidden folder on which the folder's inherited denial has no effect."""

from __future__ import annotations

from ..._engine.reconcile import Resource, State
from ..._model.paths import inside_any
from ..._model.windows import sddl
from ..._model.windows.specs import access_key
from ..._state.manifest import Manifest
from .privileged import acl_cleanup
from .privileged.access import Access, sids_of
from .privileged.accounts import sandbox_sids


class HiddenContents(Resource):
    """Puts an explicit denial on each file that has an explicit grant to all users, or that an agent owns."""

    affects_all_plans = True

    def __init__(self, agent: str, path: str, trustees: list[str]) -> None:
        self.key = access_key(f"the contents of {path}", trustees)
        self._agent, self._path, self._trustees = agent, path, trustees

    def _open_paths(self) -> list[str]:
        group, agents, paths = sids_of(self._trustees)[0], sandbox_sids(), []
        for path, found in acl_cleanup.descriptors_beneath(self._path):
            is_denied = any(_is_own_denial(entry, group) for entry in found.entries)
            if found.owner in agents or (acl_cleanup.defeats_inherited_denial(found) and not is_denied):
                paths.append(path)
        return sorted(paths)

    def observe(self) -> State:
        return {"open to the agent": self._open_paths()}

    def desired(self) -> State:
        return {"open to the agent": []}

    def apply(self, before: State | None) -> None:
        for path in self._open_paths():
            Access(path, self._trustees, ["hide"]).apply(None)

    def remove(self) -> None:
        plan, group = Manifest(self._agent).current, sids_of(self._trustees)[0]
        hidden = plan["files"]["hide"] if plan else []
        # The plan in force may have entries of its own for a path in the folder.
        specs = [spec for spec in plan["prepare"] if spec["kind"] == "access"] if plan else []
        modes = {spec["path"].lower(): spec["modes"] for spec in specs}
        for path, found in acl_cleanup.descriptors_beneath(self._path):
            if any(_is_own_denial(entry, group) for entry in found.entries) and not inside_any(path, hidden):
                Access(path, self._trustees, modes.get(path.lower(), [])).apply(None)


def _is_own_denial(entry: sddl.Entry, sid: str) -> bool:
    return not entry.allows and not entry.has("ID") and (entry.sid, entry.mask) == (sid, sddl.ANY_USE)
