"""The resources that give and take back the ACL entries of a policy's files.read and files.write."""

from __future__ import annotations

from collections.abc import Sequence

from ..._engine.reconcile import Reconciler, Resource, State
from ..._model import layout
from ..._model.errors import SandboxError
from ..._model.macos.acl import RIGHTS, Access
from ..._model.results import CheckResult
from ..._state.manifest import Manifest
from .privileged.acl import AclRecord, give, is_given


class Grant(Resource):
    """Only ever adds, so that a new plan can be proved beside the one in force. `OnlyGrants` takes away."""

    def __init__(self, agent: str, access: list[str]) -> None:
        self._agent, self._access = agent, Access(*access)
        self.key = f"ACL that lets {self._access.group} {self._access.level} {self._access.path}"

    def observe(self) -> State | None:
        return self.desired() if self._access in AclRecord(self._agent).entries() and is_given(self._access) else None

    def desired(self) -> State:
        return {"rights": RIGHTS[self._access.level]}

    def removed(self) -> State | None:
        return self.observe()

    def apply(self, before: State | None) -> None:
        AclRecord(self._agent).add(self._access)
        give(self._access)

    def remove(self) -> None:
        """`OnlyGrants` removes the entry."""


class OnlyGrants(Resource):
    """Removes every entry of the agent's own group except those wanted."""

    def __init__(self, agent: str, wanted: Sequence[Sequence[str]]) -> None:
        self.key = f"ACLs of {agent}"
        self._record, self._group = AclRecord(agent), layout.account_name(agent)
        self._wanted = [Access(*access) for access in wanted]

    def _surplus(self) -> list[Access]:
        own = [access for access in self._record.entries() if access.group == self._group]
        return [access for access in own if access not in self._wanted]

    def observe(self) -> State:
        return {"no longer granted": [access.path for access in self._surplus()]}

    def desired(self) -> State:
        return {"no longer granted": []}

    def removed(self) -> State | None:
        return self.observe()

    def apply(self, before: State | None) -> None:
        try:
            self._record.take_back(self._surplus())
        finally:
            # Taking one back also takes from those that overlap it.
            for access in self._wanted:
                give(access)

    def remove(self) -> None:
        """The agent's removal takes back every entry, while its groups still exist."""


def revoke_leftover_access(manifest: Manifest) -> list[CheckResult]:
    """Try again to remove the entries that the plan in force does not grant, and say whether any are left."""
    (wanted,) = (spec["wanted"] for spec in manifest.proved_plan()["activate"] if spec["kind"] == "only_acls")
    claim = "no ACL entry is left from an earlier grant"
    try:
        Reconciler(check_mode=False).ensure(OnlyGrants(manifest.name, wanted))
    except (SandboxError, OSError) as error:
        return [CheckResult("files.write", False, claim, f"an ACL entry is left from an earlier grant. {error}")]
    return [CheckResult("files.write", True, claim)]
