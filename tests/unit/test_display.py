"""The text of `agent-sandbox status`."""

from __future__ import annotations

from ansible_collections.aiagent.sandbox.plugins.module_utils._cli.display import certificate_rows

DAY = 86400


def test_of_many_certificates_the_next_to_expire_is_named():
    many = {**{f"{name}.example": 9 * DAY for name in "abcd"}, "soon.example": DAY}
    assert certificate_rows(many) == [
        ("certificates", "soon.example until 1970-01-02, and 4 more that last at least as long")
    ]
    assert certificate_rows({"a.example": DAY}) == [("certificate", "a.example until 1970-01-02")]
