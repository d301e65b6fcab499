from __future__ import annotations

import pytest

from tests.lab.coding_agents import CHECKOUT
from tests.lab.internet import Internet
from tests.lab.mocks.plan import LAST_WORDS

testinfra_hosts = ["ansible://agents-aider"]


@pytest.mark.parametrize(
    ("model", "provider"),
    [("sonnet", "api.anthropic.com"), ("gemini/gemini-2.5-pro", "generativelanguage.googleapis.com")],
)
def test_aider_combines_with_the_other_providers(lab, model, provider):
    internet = Internet(lab)
    internet.store.set_script([])
    seen = internet.watch()
    assert (
        LAST_WORDS
        in lab.run(f"cd {CHECKOUT} && agent-sandbox run providers --model {model} -m hi", user="alice").stdout
    )
    assert {(request["host"], request["authorised"]) for request in seen("model")} == {(provider, True)}
