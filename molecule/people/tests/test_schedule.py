"""Jobs and timeouts, and runs in a checkout that a CI runner names."""

from __future__ import annotations

import json
import shlex
import subprocess

import pytest

from tests.lab.agents import STATE, Agent, eventually, temporarily
from tests.lab.playbooks import deploy, remove

CHECKOUT = "/srv/builds/private/app"
WORK = "cat .env; echo new >made && git add made && git commit -qm Work; echo planted >.git/hooks/post-commit; exit 3"


def job_of(agent):
    return agent.status()["job"]


def runs_of(lab, agent):
    records = json.loads(lab.run(f"agent-sandbox audit --json {agent}").stdout)["records"]
    return [each for each in records if each["event"] == "run"]


def start_job(lab, name, script, *options):
    Agent(lab, name).sh(f'echo {shlex.quote(script)} >"$SANDBOX_DATA/job"', check=True)
    lab.run(f"systemctl start {' '.join(options)} agent-sandbox-{name}.job.service", check=False)


def test_a_jobs_result_reaches_status_the_log_and_the_audit_trail(lab, bob):
    nightly = Agent(lab, "nightly")
    start_job(lab, "nightly", "echo job of $(id -un); exit 3", "--wait")
    job = job_of(nightly)
    assert (job["last"]["outcome"], job["last"]["status"], job["running_since"]) == ("failed", 3, None)
    assert job["next"] == 4071006240
    shown = bob.bare("agent-sandbox list; agent-sandbox status nightly").stdout
    assert "FAILED    2099-01-02T03:04:00Z" in shown
    assert "failed with status 3" in shown
    eventually(lambda: "job of agent-nightly" in nightly.logs())
    assert [runs_of(lab, "nightly")[-1][key] for key in ("mode", "outcome", "status")] == ["job", "ended", 3]
    start_job(lab, "nightly", "true", "--wait")
    assert job_of(nightly)["last"]["outcome"] == "succeeded"


@pytest.mark.thorough
def test_the_helper_lets_no_two_jobs_overlap_even_without_systemd(lab):
    start_job(lab, "nightly", 'flock -n "$SANDBOX_DATA/lock" sleep 3', "--wait")
    lab.run("agent-sandbox _job nightly & agent-sandbox _job nightly && wait $!")


@pytest.fixture
def make_checkout(lab):
    def make(owner):
        lab.run(
            f"""mkdir -p {CHECKOUT} && cd {CHECKOUT} && git init -q -b main
            echo s3cret >.env && echo .env >.gitignore
            git config user.name CI && git config user.email ci@lab.example && git add . && git commit -qm Start
            chmod 700 .. && chown -R {owner}: .."""
        )

    yield make
    lab.run("rm -rf /srv/builds")


def in_checkout(script, folder=CHECKOUT):
    return shlex.join(["agent-sandbox", "exec", "--checkout", folder, "nightly", "--", "sh", "-c", script])


@pytest.mark.parametrize("owner", ["bob", "root"])
def test_root_runs_an_agent_in_a_given_checkout(lab, make_checkout, owner):
    make_checkout(owner)
    done = lab.run(in_checkout(WORK), check=False)
    assert done.returncode == 3, done.stderr
    assert "s3cret" not in done.stdout
    assert lab.run(f"runuser -u {owner} -- git -C {CHECKOUT} log --format=%s").stdout == "Work\nStart\n"
    assert lab.run(f"find {CHECKOUT} ! -user {owner}").stdout == ""
    assert lab.run(f"test -e {CHECKOUT}/.git/hooks/post-commit", check=False).returncode == 1
    record = runs_of(lab, "nightly")[-1]
    assert (record["person"], record["directory"], record["changes"]["files"]) == (owner, CHECKOUT, ["made"])


@pytest.mark.thorough
@pytest.mark.parametrize("owner", ["bob", "root"])
def test_no_git_runs_as_root_and_the_run_ends_with_its_runner(lab, make_checkout, owner):
    make_checkout(owner)
    # Git writes its trace as the account that runs it.
    lab.run("install -d -m 1777 /srv/builds/traces && git config --system trace2.normalTarget /srv/builds/traces")
    script = "git commit -q --allow-empty -m Work; echo ready; exec sleep 4321"
    try:
        login = [*lab.ssh(), f"echo $$; exec {in_checkout(script)}"]
        with subprocess.Popen(login, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as runner:
            pid = int(runner.stdout.readline())
            assert runner.stdout.readline() == "ready\n"
            lab.run(f"kill -KILL {pid}")
        eventually(lambda: not Agent(lab, "nightly").status()["runs"])
    finally:
        lab.run("git config --system --unset trace2.normalTarget")
    traces = lab.run("grep -L -e '--system' /srv/builds/traces/* | xargs stat -c %U").stdout.split()
    assert traces
    assert "root" not in traces
    assert lab.run("pgrep -fx 'sleep 4321'", check=False).returncode == 1
    eventually(lambda: "Work" in lab.run(f"runuser -u {owner} -- git -C {CHECKOUT} log --all --format=%s").stdout)


@pytest.mark.thorough
def test_a_held_file_stays_out_of_roots_checkout(lab, make_checkout):
    """The lab's state folder is on overlayfs, from which no private copy is mounted, so this gives it another place."""
    make_checkout("root")
    home = f"{STATE}/data/nightly/checkouts"
    lab.run(f"mkdir -p {home} /srv/builds/state && echo old >{CHECKOUT}/.envrc")
    with temporarily(lab, f"mount --bind /srv/builds/state {home}", f"umount -l {home}"):
        done = lab.run(in_checkout("echo new >.envrc; cat .envrc"))
    assert (done.stdout, lab.run(f"cat {CHECKOUT}/.envrc").stdout) == ("new\n", "old\n")
    assert "held only at the end" not in done.stderr


@pytest.mark.thorough
def test_a_checkout_is_refused_behind_a_link_or_for_an_unlisted_owner(lab, make_checkout):
    def refusal(folder=CHECKOUT):
        done = lab.run(in_checkout("true", folder), check=False)
        assert done.returncode == 125
        return done.stderr

    make_checkout("root")
    lab.run(in_checkout("ln -s /home/bob/src/app planted"))
    assert "planted is a link" in refusal(f"{CHECKOUT}/planted")
    assert "outside the workspaces" in refusal("/srv/public")
    assert "No such file" in refusal("/srv/builds/missing")
    lab.run(f"chown bob {CHECKOUT}/..")
    assert "in folders that only root can write" in refusal()
    lab.run("chown -R alice: /srv/builds/private")
    assert "alice may not use" in refusal()


@pytest.mark.thorough
def test_a_deploy_follows_no_link_that_an_agent_made_in_roots_checkout(lab, make_checkout):
    make_checkout("root")
    lab.run(in_checkout("ln -s /home/bob/src/app out"))
    policy = {"files": {"write": [f"{CHECKOUT}/out"]}}
    refused = deploy(lab.name, {"publisher": policy}, "--check", succeeds=False)
    assert "where nightly can make files and links that belong to root" in refused.text


@pytest.mark.thorough
def test_a_schedules_whole_life(lab):
    """Each job ignores TERM and outlasts several scheduled times. It fails at once if another still holds the lock."""
    script = 'trap "" TERM; exec 9>"$SANDBOX_DATA/lock"; flock -n 9 || exit 77; echo began; sleep 600'
    policy = {"command": ["sh", "-c", script], "schedule": "*:*:0/2", "timeout": "2s"}
    ticker, earlier = Agent(lab, "ticker"), len(runs_of(lab, "ticker"))

    def outcomes():
        runs = runs_of(lab, "ticker")[earlier:]
        return [(each["outcome"], each.get("status")) for each in runs if each["mode"] == "job"]

    try:
        refused = deploy(lab.name, {"ticker": {**policy, "schedule": "every day"}}, succeeds=False)
        assert "ticker.schedule: 'every day' is not a calendar expression" in refused.text
        assert lab.run(f"test -e {STATE}/agents/ticker", check=False).returncode == 1

        deploy(lab.name, {"ticker": {**policy, "schedule": "yearly", "timeout": False}})
        assert (job_of(ticker)["last"], job_of(ticker)["running_since"]) == (None, None)
        # As after a boot: the timer starts, and its stamp says that it has missed a time.
        timer = lab.run("cd /etc/systemd/system; echo agent-sandbox-ticker.job-*.timer").stdout.strip()
        lab.run(f"systemctl stop {timer}; touch -d '2 years ago' /var/lib/systemd/timers/stamp-{timer}")
        assert timer in ticker.broken()["process.launch"]
        lab.run(f"systemctl start {timer}")
        eventually(lambda: "began" in ticker.logs())
        since = job_of(ticker)["running_since"]

        deploy(lab.name, {"ticker": policy})
        assert (job_of(ticker)["running_since"], outcomes()) == (since, [])
        lab.run("systemctl kill --signal=KILL agent-sandbox-ticker.job.service")
        eventually(lambda: (job_of(ticker)["last"] or {}).get("outcome") == "lost")
        eventually(lambda: job_of(ticker)["last"]["outcome"] == "timed-out")
        eventually(lambda: ("timed-out", None) in outcomes())
        assert ticker.run("sleep", "600").returncode == 124
        assert ("ended", 77) not in outcomes()

        lab.run("agent-sandbox stop ticker")
        eventually(lambda: not job_of(ticker)["running_since"])
        lab.run("systemctl start --wait agent-sandbox-ticker.job.service", check=False)
        assert (ticker.status()["runs"], job_of(ticker)["next"]) == (0, None)
        lab.run("agent-sandbox resume ticker")
        eventually(lambda: job_of(ticker)["running_since"])
    finally:
        remove(lab.name, "ticker", sandbox_purge=True)
    left = f"find /etc/systemd/system /var/lib/systemd/timers {STATE}/agents -name '*ticker*'"
    assert lab.run(f"{left}; systemctl list-units --all --plain --no-legend '*ticker.job*'").stdout == ""
