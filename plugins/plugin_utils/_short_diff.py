"""Shortens a deploy's diff to what an administrator must read."""

from __future__ import annotations

from typing import Any

# These change what is the host's own, so each is named.
ON_THE_HOSTS_OWN = tuple(
    f"create {what} " for what in ("package", "a line in", "SELinux module", "ACL that lets", "entries for")
)


def readable_diff(overview: list[str], changes: list[str], diffs: list[Any], is_verbose: bool) -> list[Any]:
    """Put the overview first. `changes` has a line for each of `diffs`, which begins with its verb.

    What is edited in place keeps its diff, since it may have been somebody's edit by hand.
    """
    if is_verbose:
        return [*_paragraph(overview), *diffs]
    created = [each for each in changes if each.startswith("create ") and not each.startswith(ON_THE_HOSTS_OWN)]
    lines = [f"  {change}" for change in changes if change.startswith(("remove ", *ON_THE_HOSTS_OWN))]
    if created:
        lines.insert(0, f"  create {len(created)} of the collection's own files, folders, units and accounts")
    edits = [
        diff
        for change, diff in zip(changes, diffs)
        if change.startswith("update ") and not change.startswith(("update policy of ", "update process of "))
    ]
    return [*_paragraph(overview), *_paragraph(["On the host (-v shows each diff):", *lines] if lines else []), *edits]


def _paragraph(lines: list[str]) -> list[dict[str, str]]:
    return [{"prepared": "\n".join(lines) + "\n"}] if lines else []
