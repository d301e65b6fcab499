"""What an ordinary user can make root run stays in its own folders, and small enough to read. `-s` prints its size."""

from __future__ import annotations

import pytest

from tests.import_graph import count_lines, reachable_from, under

# Types, system calls, the reconcile loop and the stored records. Root's code may import these and nothing else.
FOUNDATIONS = ("_model", "_system", "_engine", "_state")
LINUX = "_platform/linux/privileged"
# Raise a bound only for a feature that cannot run as the person or in the sandbox.
MOST_LINES = {"a native run on Linux": 8350, "with image tiers and queries": 11300}


def own_folders(*platforms):
    return ("_broker", "_status", *(f"_platform/{platform}/privileged" for platform in platforms))


@pytest.mark.parametrize("platforms", [("posix", "linux"), ("posix", "macos"), ("windows",)], ids="+".join)
def test_it_imports_only_itself_and_the_foundations(platforms):
    own = under(*own_folders(*platforms))
    assert sorted(reachable_from(own) - own - under(*FOUNDATIONS)) == []


def test_it_can_be_read_in_a_sitting():
    files = {
        "a native run on Linux": reachable_from([f"{LINUX}/helper_service"]),
        "with image tiers and queries": reachable_from(under(*own_folders("posix", "linux"))),
    }
    for scope, names in files.items():
        foundations = count_lines(names & under(*FOUNDATIONS))
        print(f"Root's code, {scope}: {count_lines(names)} lines in {len(names)} files, {foundations} in foundations")
    assert {scope: lines for scope, names in files.items() if (lines := count_lines(names)) > MOST_LINES[scope]} == {}
