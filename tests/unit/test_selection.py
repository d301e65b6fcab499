from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.errors import SandboxError
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.selection import require_plain_choice, select

KNOWN = ["a", "b", "7"]


@pytest.mark.parametrize(
    ("only", "chosen"),
    [
        (None, KNOWN),
        ("all", KNOWN),
        (["all"], KNOWN),
        ("b", ["b"]),
        ("b, a", ["b", "a"]),
        (["a", "a"], ["a"]),
        (7, ["7"]),
        (["a", 7], ["a", "7"]),
    ],
)
def test_names_may_be_written_in_several_ways(only, chosen):
    assert select(only, KNOWN) == (chosen, [])


@pytest.mark.parametrize("only", [["a", "all"], "all, a", '["all"]'])
def test_all_beside_a_name_is_still_every_agent(only):
    assert select(only, KNOWN) == (KNOWN, [])


@pytest.mark.parametrize("only", ['["b", "a"]', "[b, a]", "['b','a']"])
def test_a_list_may_come_as_the_text_that_dash_e_makes_of_it(only):
    assert select(only, KNOWN) == (["b", "a"], [])


@pytest.mark.parametrize("only", ["", " , ", "[]", [], {}, {"a": 1}, True, False, 1.5, [None], [["a"]]])
def test_an_empty_or_odd_value_is_an_error_never_everything(only):
    with pytest.raises(SandboxError, match=r"^sandbox_only: "):
        select(only, KNOWN)


@pytest.mark.parametrize(("only", "chosen"), [(["typo"], []), (["typo", "a"], ["a"])])
def test_an_unknown_name_selects_nothing_and_is_pointed_out(only, chosen):
    names, [notice] = select(only, KNOWN)
    assert names == chosen
    assert "typo" in notice and "a, b, 7" in notice


@pytest.mark.parametrize("value", [None, ["triage", "all"], "all,triage"])
def test_a_removal_takes_no_doubtful_choice(value):
    with pytest.raises(SandboxError, match=r"or (to )?all"):
        require_plain_choice(value)
