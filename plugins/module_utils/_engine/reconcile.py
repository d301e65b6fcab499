"""The one loop that brings resources to their desired state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from .._model.errors import LeftBehind

State = dict[str, Any]


class Resource(ABC):
    """Something on a host that can be observed, made and removed. States appear in diffs, so they hold no secret."""

    key: str
    # Most resources exist beside those of the plan in force. One that affects that plan too is undone on failure.
    affects_all_plans = False

    @abstractmethod
    def observe(self) -> State | None:
        """Return the present state, or None if the resource does not exist. Change nothing."""

    @abstractmethod
    def desired(self) -> State:
        """Return what observe() gives once apply() has run."""

    @abstractmethod
    def apply(self, before: State | None) -> None:
        """Create the resource, or fix what differs from `before`."""

    @abstractmethod
    def remove(self) -> None:
        """Undo apply()."""

    def removed(self) -> State | None:
        """Return what observe() gives once remove() has run."""
        return None

    def remove_partial(self) -> None:
        """Delete the temporary files of an apply() that was killed."""
        return

    def check_possible(self) -> None:
        """Raise SandboxError if apply() is bound to fail. A deploy asks this before it changes anything."""
        return

    def forecast(self) -> str | None:
        """Return a notice for check mode, if apply() would do more than the diff shows."""
        return None

    def needs_agent_stopped(self) -> bool:
        """Return True if none of the agent's processes may run during apply()."""
        return False

    def drift(self) -> str | None:
        """Return a clause that says how the host differs from the desired state, or None if it does not."""
        return self._drift_from(self.desired())

    def fault(self) -> str | None:
        """Return the drift that fails a proof. That is all of it, unless some part only costs time."""
        return self.drift()

    def _drift_from(self, wanted: State) -> str | None:
        if (found := self.observe()) is None:
            return f"{self.key} is missing"
        differences = [
            _difference(field, found.get(field), value) for field, value in wanted.items() if found.get(field) != value
        ]
        return f"{self.key} is not as deployed: {'; '.join(differences)}" if differences else None


def _difference(field: str, found: object, wanted: object) -> str:
    if field == "content":
        return "its content was changed"
    if isinstance(wanted, bool):
        return f"it is not {field}" if wanted else f"it is {field}"
    if isinstance(wanted, (list, dict)):
        return f'under "{field}" it has {_in_words(found)}, where it should have {_in_words(wanted)}'
    return f"its {field} is {_in_words(found)}, not {_in_words(wanted)}"


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key}={_in_words(each)}" for key, each in value.items()]
    if isinstance(value, (list, tuple)):
        return " and ".join(map(_in_words, value)) or "nothing"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "nothing" if value in (None, "") else str(value)


class Change(NamedTuple):
    key: str
    before: State | None
    after: State | None

    def summary(self) -> str:
        verb = "create" if self.before is None else "remove" if self.after is None else "update"
        return f"{verb} {self.key}"

    def diff(self) -> dict[str, str]:
        return {
            "before_header": self.key,
            "after_header": self.key,
            "before": _text(self.before),
            "after": _text(self.after),
        }


def _text(state: State | None) -> str:
    fields = dict(state or {})
    content = fields.pop("content", "")
    return "".join(f"{field}: {value}\n" for field, value in fields.items()) + str(content)


class Reconciler:
    def __init__(self, check_mode: bool) -> None:
        self.check_mode = check_mode
        self.changes: list[Change] = []
        self.left_behind: list[str] = []

    def ensure(self, resource: Resource) -> bool:
        before, after = resource.observe(), resource.desired()
        if before == after:
            return False
        if not self.check_mode:
            resource.apply(before)
        self.changes.append(Change(resource.key, before, after))
        return True

    def discard(self, resource: Resource) -> bool:
        before, after = resource.observe(), resource.removed()
        if before is None or before == after:
            return False
        if not self.check_mode:
            try:
                resource.remove()
            except LeftBehind as notice:
                self.left_behind.append(str(notice))
                return False
        self.changes.append(Change(resource.key, before, after))
        return True

    def result(self, with_diff: bool) -> dict[str, Any]:
        """Return the result fields that every module has."""
        result: dict[str, Any] = {
            "changed": bool(self.changes),
            "changes": [change.summary() for change in self.changes],
        }
        if with_diff:
            result["diff"] = [change.diff() for change in self.changes]
        return result
