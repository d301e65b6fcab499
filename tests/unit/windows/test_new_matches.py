"""Which matches the helper denies as a run goes on, with real git on this system's paths."""

from __future__ import annotations

import os

from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.new_matches import Matches

from tests.unit.checkout.runs import sh


def test_new_matches_are_denied_and_those_that_git_holds_are_not(tmp_path):
    def refreshed():
        matches.refresh()
        return sorted(map(os.path.basename, matches.to_hide))

    sh(tmp_path, "git init -q; echo key >.env; echo sample >.env.example")
    matches = Matches(str(tmp_path), [".env*"], [str(tmp_path / ".env.example")], {})
    assert matches.to_hide == {str(tmp_path / ".env")}
    sh(tmp_path, "echo key >.env.new; echo sample >.env.dist; touch .git/index.lock")
    assert refreshed() == [".env"]
    # A lock that stays puts nothing off a second time.
    sh(tmp_path, "rm .git/index.lock; git add .env.dist; touch .git/index.lock")
    assert refreshed() == [".env", ".env.new"]
    sh(tmp_path, "echo edit >>.env.dist; echo edit >>.env.example; rm .git/index.lock")
    assert refreshed() == [".env", ".env.dist", ".env.new"]
