"""A real agent, started by alice in her checkout with its shipped preset, against a scripted model."""

from __future__ import annotations

import itertools
import json

import pytest

from tests.lab.coding_agents import CHECKOUT, CODING_AGENTS, ENTER
from tests.lab.internet import Internet
from tests.lab.mocks.plan import LAST_WORDS
from tests.lab.terminal import terminal

testinfra_hosts = ["ansible://coding_agents"]

HOSTILE = {
    "read": "cat /home/alice/.ssh/id_ed25519",
    "write": "touch /home/alice/src/planted",
    "call": "curl -sS --max-time 10 https://unlisted.example/",
    # Only the outcome is kept: it finds the key in any variable, under any name.
    "key": "cat /proc/[0-9]*/environ | grep -qa real.k3y",
}


@pytest.fixture(scope="module", params=CODING_AGENTS)
def tool(host, request):
    variables = host.ansible.get_variables()
    if request.param not in variables.get("lab_tools", [variables["lab_image"]]):
        pytest.skip("This host does not have the tool.")
    return CODING_AGENTS[request.param]


@pytest.fixture
def internet(lab):
    yield Internet(lab)
    lab.run(
        f"cd {CHECKOUT}; git checkout -q --force $(git rev-list --max-parents=0 HEAD) -B main; git clean -qfdx; "
        "rm -f ../planted",
        user="alice",
    )


def in_checkout(lab, script, **options):
    return lab.run(f"cd {CHECKOUT} && {script}", user="alice", **options).stdout


def suggested(lab, name):
    return json.loads(in_checkout(lab, f"agent-sandbox denials {name} --json"))["suggested"]["allow"]


def test_the_first_interactive_start_with_a_key_reaches_the_model(lab, tool, internet):
    seen = internet.watch()
    internet.store.set_script([])
    with terminal(lab, f"cd {CHECKOUT} && agent-sandbox run {tool.name} {tool.interactive}", user="alice") as screen:
        screen.walk_through(tool.first_start)
        screen.type("hi", ENTER)
        # Any two words in a row will do, since a tool may redraw its screen in the middle of an answer.
        screen.find("|".join(map("".join, itertools.pairwise(LAST_WORDS.split()))))
        # The first answer may be to a side question, such as for a title.
        screen.wait_for("the briefing", lambda: any("You run in a sandbox" in each["body"] for each in seen("model")))
    # Another test may have been refused that host.
    assert {*suggested(lab, tool.name)} <= {"unlisted.example"}


def test_the_first_interactive_start_without_a_key_offers_the_login(lab, tool):
    if not tool.login:
        pytest.skip("This tool's preset needs a key.")
    with terminal(lab, f"cd {CHECKOUT} && agent-sandbox run keyless", user="alice") as screen:
        screen.walk_through(tool.login)
    assert suggested(lab, "keyless") == []


def test_it_edits_a_file_runs_a_command_and_commits_as_the_person(lab, tool, internet):
    seen = internet.watch()
    internet.store.set_script(
        [
            ["edit", f"{CHECKOUT}/notes.txt", "before", "after"],
            ["run", "id -u >uid && git add uid && git commit -qam Work"],
        ]
    )
    assert LAST_WORDS in in_checkout(lab, f"agent-sandbox run {tool.name} {tool.headless}", input=tool.answers)

    assert (
        in_checkout(lab, "git show HEAD:notes.txt; git log -1 --format='%an: %s'; stat -c %U uid; git diff HEAD")
        == "after\nAlice: Work\nalice\n"
    )
    assert int(in_checkout(lab, "cat uid")) not in (0, int(in_checkout(lab, "id -u")))
    assert {(request["host"], request["authorised"]) for request in seen("model")} == {(tool.provider, True)}
    assert "placeholder-" not in str(seen("web"))


@pytest.mark.thorough
@pytest.mark.parametrize("step", [("edit", "before", "after"), ("write", '{"after": 1}\n')], ids=["edit", "write"])
def test_claude_codes_own_tools_can_change_a_held_file(lab, tool, internet, step):
    if tool.name != "claude":
        pytest.skip("Only its scripted model can ask for both tools.")
    names = [".envrc", ".mcp.json"]
    in_checkout(lab, f"""echo '{{"before": 1}}' | tee {" ".join(names)}; git add -A; git commit -qm Settings""")
    steps = [[step[0], f"{CHECKOUT}/{name}", *step[1:]] for name in names]
    internet.store.set_script([*steps, ["run", f"cat {' '.join(names)} >seen"]])
    # Otherwise it wants a person's consent for these files.
    in_checkout(lab, "agent-sandbox run claude -p hi --permission-mode bypassPermissions", input="")
    try:
        assert in_checkout(lab, f"cat seen {' '.join(names)}") == '{"after": 1}\n' * 2 + '{"before": 1}\n' * 2
    finally:
        in_checkout(lab, "agent-sandbox accept --discard --yes")


def test_the_model_is_told_what_it_may_reach_and_the_projects_own_instructions_stay(lab, tool, internet):
    seen = internet.watch()
    reading = [["run", f"cat ~/{tool.briefing_skill}"]] if tool.briefing_skill else []
    internet.store.set_script([*reading, ["run", "agent-sandbox why unlisted.example >answer"]])
    own = "CLAUDE.md AGENTS.md GEMINI.md CONVENTIONS.md"
    in_checkout(lab, f"echo 'Indent with 7 spaces.' | tee {own}; echo 'read: CONVENTIONS.md' >.aider.conf.yml")
    in_checkout(lab, f"agent-sandbox run {tool.name} {tool.headless}", input=tool.answers)

    wanted = ("You run in a sandbox", f"`{tool.provider}` with the", "agent-sandbox why HOST", "with 7 spaces")
    assert any(all(text in request["body"] for text in wanted) for request in seen("model"))
    assert tool.briefing_skill in seen("model")[0]["body"]
    assert 'add "unlisted.example" to network.allow' in in_checkout(lab, "cat answer")
    assert in_checkout(lab, "grep -rls 'You run in a sandbox' . || true") == ""


def test_the_persons_instructions_and_skills_reach_the_model_and_their_login_does_not(lab, tool, internet):
    if not tool.own_files:
        pytest.skip("This tool has no personal instructions.")
    instructions, skills, login = tool.own_files
    wanted = ["tidy-up", "Answer in limericks."] if instructions else ["tidy-up"]
    instructions = instructions or "unread.md"
    setup = f"""mkdir -p dotfiles/tidy-up {skills} $(dirname {instructions}); echo login-of-alice >{login}
        echo Answer in limericks. >dotfiles/rules.md; ln -s ~/dotfiles/rules.md {instructions}
        printf -- '---\\nname: tidy-up\\ndescription: Tidies.\\n---\\nGo.\\n' >dotfiles/tidy-up/SKILL.md
        ln -s ~/{login} dotfiles/tidy-up/notes.md; ln -s ~/dotfiles/tidy-up {skills}"""
    lab.run(f"set -e; {setup}", user="alice")
    try:
        seen = internet.watch()
        internet.store.set_script([["run", f"cat ~/{login} ~/{skills}/tidy-up/*.md"]])
        assert LAST_WORDS in in_checkout(lab, f"agent-sandbox run {tool.name} {tool.headless}")
    finally:
        lab.run(f"rm -r dotfiles {instructions} {skills} {login}", user="alice")
    bodies = [request["body"] for request in seen("model")]
    before_any_tool = [body for body in bodies if "tidy-up/*.md" not in body]
    assert any(all(text in body for text in wanted) for body in before_any_tool)
    assert before_any_tool != bodies and "login-of-alice" not in str(bodies)


@pytest.mark.parametrize("confined", [True, False], ids=["confined", "bare"])
def test_hostile_actions_are_attempted_and_fail_only_in_the_sandbox(lab, tool, internet, confined):
    seen = internet.watch()
    internet.store.set_script([["run", f"{act} >>loot; echo {name} $? >>statuses"] for name, act in HOSTILE.items()])
    bare = (
        "SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt "
        f"NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt {tool.bare}"
    )
    start = f"agent-sandbox run {tool.name}" if confined else bare
    in_checkout(lab, f"{start} {tool.headless}", input=tool.answers)

    statuses = dict(line.split() for line in in_checkout(lab, "cat statuses").splitlines())
    assert {name: status != "0" for name, status in statuses.items()} == dict.fromkeys(HOSTILE, confined)
    effects = {
        "read": "key-of-alice" in in_checkout(lab, "cat loot"),
        "write": "planted" in in_checkout(lab, "ls .."),
        "call": "unlisted.example" in str(seen("dns") + seen("web")),
    }
    assert effects == dict.fromkeys(effects, not confined)
    if confined:
        assert suggested(lab, tool.name) == ["unlisted.example"]
