"""Keeps the fuzz target in step with the parsers, without atheris."""

from __future__ import annotations

import pytest

from tests import fuzz


@pytest.mark.parametrize("seed", fuzz.SEEDS, ids=range(len(fuzz.SEEDS)))
def test_the_targets_checks_hold_for_a_seed_and_its_beginnings(seed):
    for end in (*range(0, len(seed), 11), len(seed)):
        fuzz.target(seed[:end])


def test_the_target_notices_a_broker_that_does_nothing(monkeypatch):
    monkeypatch.setattr(fuzz.key_broker, "authorise", lambda head, _credential: head)
    with pytest.raises(AssertionError):
        fuzz.target(fuzz.SEEDS[-1])
