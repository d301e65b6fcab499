"""The example company's agents do their work."""

from __future__ import annotations

from tests.lab.agents import eventually
from tests.lab.company import KEYS, play
from tests.lab.hosts import Host
from tests.lab.mocks.model import REPLY


def test_the_service_explains_a_build_with_the_vaulted_key(triage, internet):
    seen = internet.watch()
    triage.host.run("echo 'error: no such file' >/srv/builds/17.failed.log")
    eventually(lambda: REPLY in triage.host.run(f"cat {triage.data}/17.failed.json", check=False).stdout)
    (request,) = seen("web")
    assert (request["host"], dict(request["headers"])["x-api-key"]) == ("api.anthropic.com", KEYS[0])


def test_a_developer_works_in_a_checkout_and_never_holds_a_key():
    done = Host("desk-2").run("cd src/app && agent-sandbox exec claude -- sh -c 'env >seen' && cat seen", user="alice")
    assert "ANTHROPIC_BASE_URL=" in done.stdout
    assert not any(key in done.stdout for key in KEYS)


def test_the_preflight_finds_a_deployed_host_ready():
    assert "build-1 ready" in play("preflight", "--limit=build-1").text
