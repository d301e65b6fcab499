"""A Mac, real or fake, as tests see it from a root shell. Run with a lab host's name, this makes that a fake one."""

from __future__ import annotations

import contextlib
import json
import shlex
import subprocess
import sys
from pathlib import Path

from .agents import eventually
from .hosts import Host

SHARED, HOME = "/Users/Shared/sandbox-test", "/Users/tester"
# The test actions are Python, because the fake Seatbelt confines nothing else.
PRELUDE = "import ctypes, os, socket, subprocess, time; print('started', flush=True)\n"
SERVER = "import socket, sys, time; server = socket.create_server(('127.0.0.1', int(sys.argv[1]))); time.sleep(120)"


class Mac:
    def __init__(self, host):
        """`host` is testinfra's."""
        self._host = host

    def run(self, script, check=True):
        done = self._host.run(f"cd /; PATH=$PATH:/usr/local/bin; {script}")
        assert not check or done.rc == 0, done.stdout + done.stderr
        return done

    def as_user(self, user, script, check=True):
        return self.run(
            shlex.join(["sudo", "-u", user, "-H", "/bin/sh", "-c", f"PATH=$PATH:/usr/local/bin; {script}"]), check
        )

    def confined(self, source, agent="worker", check=True):
        """The agent coder is run by tester, in a checkout."""
        command = shlex.join(["agent-sandbox", "exec", agent, "--", "python3", "-c", PRELUDE + source])
        done = (
            self.as_user("tester", f"cd ~/src/app && {command}", check)
            if agent == "coder"
            else self.run(command, check)
        )
        assert done.stdout.startswith("started"), done.stderr
        return done

    def unconfined(self, source, user, check=True):
        return self.as_user(user, shlex.join(["/usr/bin/python3", "-c", PRELUDE + source]), check)

    def assert_only_sandbox_refuses(self, source, agent="worker", outside_as="agent-worker"):
        assert "PermissionError: [Errno 1]" in self.confined(source, agent, check=False).stderr
        self.unconfined(source, outside_as)

    def report(self, *argv):
        return json.loads(self.run(shlex.join(["agent-sandbox", *argv, "--json"]), check=False).stdout)

    def broken(self, agent):
        return {
            control["id"]
            for control in self.report("verify", agent)["agents"][0]["controls"]
            if control["result"] == "broken"
        }

    def is_alive(self, pid):
        return self.run(f"ps -o state= -p {int(pid)}", check=False).stdout.strip()[:1] not in ("", "Z")

    @contextlib.contextmanager
    def server_on(self, port):
        pid = self.run(f"/usr/bin/python3 -c {shlex.quote(SERVER)} {port} >/dev/null 2>&1 & echo $!").stdout
        try:
            eventually(lambda: self.unconfined(connection_to(port), "root", check=False).rc == 0)
            yield
        finally:
            self.run(f"kill {pid}")


def connection_to(port):
    return f"client = socket.socket(); client.settimeout(5); client.connect(('127.0.0.1', {port}))"


def dress_up(host):
    archive = subprocess.check_output(
        ["tar", "-C", Path(__file__).parent, "--owner=0", "--group=0", "--mode=a+rX", "-c", "fake_mac"]
    )
    subprocess.run(
        [*host.ssh(), "tar -C /opt -x && sh /opt/fake_mac/install.sh"], input=archive, check=True, timeout=120
    )


if __name__ == "__main__":
    dress_up(Host(sys.argv[1]))
