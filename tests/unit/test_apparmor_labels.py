"""Which AppArmor labels a launch accepts. molecule/stacked-vm has a kernel that gives the stacked one."""

from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.linux.apparmor import is_enforced


@pytest.mark.parametrize("label", ["ours (enforce)", "ours//&unconfined (enforce)"])
def test_the_profile_counts_alone_or_stacked_on_unconfined(label):
    assert is_enforced("ours", label)


@pytest.mark.parametrize(
    "label",
    [
        "unconfined",
        "none",
        "ours (complain)",
        "ours (unconfined)",
        "ours//&unconfined (complain)",
        "ours//&unconfined (mixed)",
        "ours//child (enforce)",
        "ours2//&unconfined (enforce)",
        ":other:ours (enforce)",
    ],
)
def test_no_label_counts_that_may_confine_less(label):
    assert not is_enforced("ours", label)
