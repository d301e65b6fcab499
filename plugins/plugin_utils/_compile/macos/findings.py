"""What a Mac lacks, worked out from its facts."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.facts import MacFacts
from ..findings import EVERY_AGENT, Finding, name_collisions

MIN_MACOS = 13
NO_PYTHON = Finding(
    "python-missing",
    "this Mac has no usable /usr/bin/python3",
    "Run xcode-select --install on it, or if it has Xcode, sudo xcodebuild -license",
    EVERY_AGENT,
)


def host_findings(facts: MacFacts) -> Iterator[Finding]:
    if facts["macos"] < [MIN_MACOS]:
        cause = f"macOS {'.'.join(map(str, facts['macos']))} is too old"
        yield Finding("macos-old", cause, f"Upgrade to {MIN_MACOS} or later", EVERY_AGENT)
    if not facts["tools"]:
        yield NO_PYTHON
    elif place := facts["tools"]["not_roots"]:
        cause = f"root would run a Python that somebody else can replace, by way of {place}"
        remedy = "Give it to root, or choose the Command Line Tools with xcode-select --switch"
        yield Finding("python-replaceable", cause, remedy, EVERY_AGENT)
    yield from name_collisions(facts)
    if facts["unfiltered"]:
        yield Finding("pf-replaced", facts["unfiltered"], "Restore pf's main rules", controls=("network.filter",))
