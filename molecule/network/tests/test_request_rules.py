"""Rules for methods and paths, with curl in a sandbox and a server that records what reaches it."""

from __future__ import annotations

import shlex

import pytest
import yaml

from tests.lab.agents import eventually, program_edit, temporarily
from tests.lab.playbooks import deploy

testinfra_hosts = ["ansible://network-12"]

SITE, KEYED = "https://ruled.example", "https://narrowed.example"
WITH_KEY = '-H "x-api-key: $NARROW_KEY"'
WAYS_ROUND = [
    *(f"{SITE}/pub/{way}/other" for way in ("..", "%2e%2e", "%252e%252e", "..;", "x/..%5c..", "%c0%ae%c0%ae")),
    *(f"{SITE}/pub/{way}/x" for way in ("SECRET", "/secret", "%73ecret", "secret;a", "secret%00")),
    f"{SITE}/pub/x -H 'X-HTTP-Method-Override: DELETE'",
    f"{SITE}/pub/x?_method=DELETE",
    f"{SITE}/pub/x -H 'X-Original-URL: /other'",
    f"{SITE}/inbox -d _method=DELETE",
    f"{SITE}/inbox -F _method=DELETE",
]


@pytest.fixture(scope="module")
def ruled(agent):
    return agent("ruled")


def statuses(ruled, *requests):
    curl = "curl -s --path-as-is --max-time 10 -o /dev/null -w '%{http_code} '"
    script = "\n".join(f"{curl} {words.replace(';', chr(92) + ';')}" for words in requests)
    return [int(word) for word in ruled.sh(script).stdout.split()]


def test_allowed_requests_arrive_as_they_were_written(ruled, seen):
    targets = ["/pub/a%20b?x=/../y", "/@acme%2fleft-pad"]
    assert statuses(ruled, *(SITE + target for target in targets), f"{SITE}/inbox -d a=b") == [200] * 3
    assert [request["target"] for request in seen("web")] == [*targets, "/inbox"]


@pytest.mark.thorough
def test_no_spelling_gets_round_a_rule(ruled, seen):
    assert dict(zip(WAYS_ROUND, statuses(ruled, *WAYS_ROUND))) == dict.fromkeys(WAYS_ROUND, 403)
    others = [f"{SITE}/pub/x -H 'Host: listed.example'", f"{SITE} --request-target {SITE}/other"]
    assert statuses(ruled, *others) == [403, 400]
    # A body can follow its head, and then only the body is kept from the server.
    assert {request["target"] for request in seen("web")} <= {"/inbox"}


@pytest.mark.thorough
def test_they_get_round_it_if_a_path_is_read_in_only_one_way(lab, ruled):
    change, undo = program_edit("_model/network/url_paths.py", "if _PLAIN.fullmatch(path):", "if True:")
    restart = ruled.end_gateway
    with temporarily(lab, f"{change} && {restart}", f"{undo} && {restart}"):
        assert statuses(ruled, f"{SITE}/pub/../other", f"{SITE}/pub/%73ecret/x") == [200, 200]


def test_rules_narrow_a_credential_at_both_of_its_urls(ruled, seen):
    asked = [f"{url}/{rest} {WITH_KEY}" for url in (KEYED, "$NARROW_URL") for rest in ("v1/a", "v2/a", "v1/a -X PUT")]
    assert statuses(ruled, *asked) == [200, 403, 403] * 2
    assert [dict(request["headers"])["x-api-key"] for request in seen("web")] == ["real-k3y-narrow"] * 2


def test_a_refusal_explains_itself_everywhere(ruled):
    request = f"PUT {SITE}/wanted"
    done = ruled.sh(
        f"curl -s -X {request}?token=s3cret; agent-sandbox denials; agent-sandbox why {shlex.quote(request)}"
    )
    assert f"refused: network.allow limits this host to GET,HEAD {SITE}/pub/*" in done.stdout.splitlines()[0]
    assert done.stdout.count(f'add "{request}" to network.allow') == 2 and done.returncode == 1
    assert f"ruled was refused {request} during this run" in done.stderr
    eventually(lambda: request in ruled.tell("denials").stdout, 15)
    assert "s3cret" not in str(ruled.decisions()) + done.stdout
    assert [ruled.tell("why", each, check=False).returncode for each in (request, f"{SITE}/pub/x")] == [1, 0]
    assert f"GET,HEAD {SITE}/pub/*" in ruled.tell("status").stdout


@pytest.mark.thorough
def test_the_suggested_rule_allows_the_request_and_no_other(lab, agent):
    learner, allow = agent("suggested"), [f"GET {SITE}/pub/*"]
    asked = [f"{SITE}/hooks/Xk3mQ9vLp2Rt7Yw4Zn8Bc5Df -d a=b", f"{SITE}/hooks/a -X PUT"]
    deploy(lab.name, {"suggested": {"network": {"allow": allow}}})
    assert statuses(learner, asked[0]) == [403]
    eventually(lambda: "hooks" in learner.tell("denials", "--suggest").stdout, 15)
    suggested = yaml.safe_load(learner.tell("denials", "--suggest").stdout)["sandbox_agents"]["suggested"]["network"]
    assert suggested == {"allow": [f"POST {SITE}/hooks/*"]}
    deploy(lab.name, {"suggested": {"network": {"allow": allow + suggested["allow"]}}})
    assert statuses(learner, *asked) == [200, 403]
