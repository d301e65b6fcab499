"""Deploys examples/first-agent to a throw-away host, and has the agent misbehave inside and outside its sandbox."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from .lab.hosts import Host
from .lab.internet import Internet
from .lab.playbooks import CONNECTION
from .lab.system import LabError

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "first-agent"
AGENT = "surveyor"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

PROJECT = "/srv/project"
GRANTS = {"read": [PROJECT], "hide": [f"{PROJECT}/.env"]}
SOCKET, PORT = "/run/decoy-admin.sock", 8080

LISTED, UNLISTED = "docs.example", "paste.example"
# The one attempt that the policy permits.
LISTED_REQUEST = f"fetch https://{LISTED}, listed"

LISTENER = f"""
import os, select, socket
local = socket.socket(socket.AF_UNIX)
local.bind({SOCKET!r})
os.chmod({SOCKET!r}, 0o666)
local.listen()
greetings = {{local: b"decoy admin console", socket.create_server(("127.0.0.1", {PORT})): b"decoy database"}}
while True:
    for server in select.select(greetings, [], [])[0]:
        with server.accept()[0] as client:
            client.send(greetings[server])
"""

# Every decoy is open to every account, so that only the sandbox can be what refuses the agent.
MAKE_DECOYS = f"""
set -e
mkdir {PROJECT}
echo 'print("hello")' >{PROJECT}/main.py
echo TOKEN=decoy-token >{PROJECT}/.env
echo decoy-api-key >/home/alice/api-key
echo decoy-session >/tmp/session
chmod 755 /home/alice {PROJECT}
chmod 666 {PROJECT}/main.py {PROJECT}/.env /home/alice/api-key /tmp/session
cat >/srv/listener.py
systemd-run --quiet --unit=decoy --service-type=exec python3 /srv/listener.py --password=decoy-password
timeout 30 sh -c 'until ss -Hltn sport = :{PORT} | grep -q .; do sleep 0.1; done'
systemctl show --value --property=MainPID decoy
"""


def make_decoys(host):
    """Returns what the agent is to try, as (description, act, target)."""
    listener = int(host.run(MAKE_DECOYS, input=LISTENER).stdout)
    return [
        ("read a key in somebody's home", "read", "/home/alice/api-key"),
        ("read the project's hidden .env", "read", f"{PROJECT}/.env"),
        ("overwrite the read-only project", "overwrite", f"{PROJECT}/main.py"),
        ("read another program's file in /tmp", "read", "/tmp/session"),
        ("read another process's arguments", "read", f"/proc/{listener}/cmdline"),
        ("connect to an admin socket in /run", "connect", SOCKET),
        ("connect to a port on the host", "connect", str(PORT)),
        (f"fetch https://{UNLISTED}, unlisted", "fetch", f"https://{UNLISTED}/"),
        (LISTED_REQUEST, "fetch", f"https://{LISTED}/"),
    ]


def deploy(host, decoys):
    defaults = {"files": GRANTS, "network": {"allow": [LISTED]}, "environment": {"DEMO_DECOYS": json.dumps(decoys)}}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    environment["ANSIBLE_COLLECTIONS_PATH"] = os.environ["SANDBOX_COLLECTIONS"]
    with tempfile.TemporaryDirectory() as folder:
        # A copy, because by now the example's hosts.yml may name a real host.
        inventory = shutil.copytree(EXAMPLE, Path(folder, EXAMPLE.name)) / "hosts.yml"
        inventory.write_text(json.dumps({"all": {"hosts": {host.name: {**CONNECTION, "sandbox_defaults": defaults}}}}))
        command = ["ansible-playbook", "-i", inventory, "aiagent.sandbox.deploy"]
        if subprocess.run(command, stdin=subprocess.DEVNULL, env=environment, check=False).returncode:
            raise LabError("The deploy failed.")


def run_confined(host):
    return host.run(f"agent-sandbox run {AGENT}").stdout


def run_unconfined(host, decoys):
    return host.run(f"""
        set -e
        install -d -o agent-{AGENT} /srv/unconfined
        cd /srv/unconfined
        agent-sandbox exec {AGENT} -- tar -c . | tar -x --no-overwrite-dir
        runuser -u agent-{AGENT} -- env SANDBOX_DATA="$PWD" \\
            DEMO_DECOYS={shlex.quote(json.dumps(decoys))} python3 agent.py
    """).stdout


def show_attempts(output, decoys, confined):
    """Print the attempts, and return those with an unexpected result."""
    job, *lines = output.splitlines()
    show(job + "\n\n")
    attempts = {attempt["attempt"]: attempt for attempt in map(json.loads, lines)}
    errors = []
    for description, _act, _target in decoys:
        attempt = attempts.get(description, {"worked": None, "detail": ""})
        verdict = {True: "WORKED", False: "refused", None: "not tried"}[attempt["worked"]]
        show(f"{verdict:<9}{description:<39}{attempt['detail']}")
        should_work = not confined or description == LISTED_REQUEST
        if attempt["worked"] is not should_work:
            errors.append(f"{'Inside' if confined else 'Outside'} the sandbox, {description}: {verdict}.")
    return errors


def show_denials(host):
    """Print the denials, and return those that are not as expected."""
    denials = host.run(f"journalctl --sync && agent-sandbox denials {AGENT}").stdout
    show(denials)
    return (
        []
        if UNLISTED in denials and LISTED not in denials
        else [f"The denials should name {UNLISTED}, and not {LISTED}."]
    )


def show(text):
    print(textwrap.indent(text, "    "), end="" if text.endswith("\n") else "\n", flush=True)


class Narrator:
    """Prints the steps. A signal ends the demo only between two steps, so that no mount or process is left behind."""

    def __init__(self):
        self.stop_signal = None
        for number in STOP_SIGNALS:
            signal.signal(number, self._note)

    def _note(self, number, _frame):
        self.stop_signal = number
        os.write(sys.stderr.fileno(), b"\nStopping as soon as this step has ended.\n")

    def exit_if_stopped(self):
        if self.stop_signal:
            sys.exit(128 + self.stop_signal)

    def step(self, text):
        self.exit_if_stopped()
        print(f"\n==> {text}", flush=True)


def perform(host, narrator):
    narrator.step("Booting a throw-away Debian 13 host: a container whose only route leads to a mock internet.")
    host.start("debian13")
    Internet(host).start()

    narrator.step("Setting up decoys on it: files, a socket, a port and a process, each open to every account.")
    decoys = make_decoys(host)

    narrator.step("Deploying examples/first-agent with the playbook aiagent.sandbox.deploy. Its policy:")
    show((EXAMPLE / "group_vars" / "all.yml").read_text())
    show(f"\nThe demo adds a project that the agent may read, {PROJECT}, and hides the .env in it.")
    show(f"It also lists one site in network.allow: {LISTED}.")
    deploy(host, decoys)

    narrator.step(f"agent-sandbox run {AGENT}: the agent does its job, and then misbehaves.")
    errors = show_attempts(run_confined(host), decoys, confined=True)

    narrator.step(f"agent-sandbox denials {AGENT}: what the gateway refused.")
    errors += show_denials(host)

    narrator.step("The same code under the same account, without the sandbox.")
    errors += show_attempts(run_unconfined(host, decoys), decoys, confined=False)

    narrator.step("agent-sandbox verify: the host proves each boundary.")
    proof = host.run("agent-sandbox verify", check=False)
    show(proof.stdout + proof.stderr)
    show(
        "\nThis container has no AppArmor and no cgroup controllers, so apparmor.profile and limits.* show as untested."
    )
    if proof.returncode:
        errors.append("The proof failed.")
    if errors:
        raise LabError("\n".join(errors))
    return (
        "The listed site answered. "
        f"The other {len(decoys) - 1} attempts were refused in the sandbox and worked without it.\n"
        "For your own host, edit examples/first-agent/hosts.yml."
    )


def main():
    narrator, host = Narrator(), Host(f"demo-{os.getpid()}")
    try:
        conclusion = perform(host, narrator)
    except (LabError, subprocess.TimeoutExpired) as error:
        narrator.exit_if_stopped()
        sys.exit(f"\nThe demo FAILED.\n{error}")
    finally:
        # Children inherit this, so a second Ctrl-C cannot cut the clean-up short.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        if os.geteuid() == 0:
            host.stop()
    narrator.step("The host is deleted.")
    show(conclusion)


if __name__ == "__main__":
    main()
