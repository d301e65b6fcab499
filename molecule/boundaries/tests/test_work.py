"""Ordinary work works with no tuning."""

from __future__ import annotations

import pytest

from tests.lab.jobs import JOBS


@pytest.mark.parametrize("job", JOBS)
def test_job(bare, job):
    script, expected = JOBS[job]
    assert bare.sh(script, check=True).stdout.strip() == expected
