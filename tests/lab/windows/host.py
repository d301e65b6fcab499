"""Drives the Wine host that tests use as a fake Windows."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
from pathlib import Path

from ..hosts import Host
from ..internet import Internet
from ..playbooks import run_playbook

STATE = "/var/lib/fake-windows"
CONNECTION = {"ansible_user": "Administrator", "ansible_shell_type": "powershell"}
PROGRAM = r'"C:\Program Files\Python312\python.exe" -I -S -B -X utf8 "C:\Program Files\agent-sandbox\agent-sandbox.pyz"'


class FakeWindows:
    open_port, enforces_limits = 22, False

    def __init__(self, name):
        self.name, self.linux = name, Host(name)

    def install(self):
        Internet(self.linux).start()
        archive = subprocess.run(
            ["tar", "-C", Path(__file__).parent, "-c", "fakes"], capture_output=True, check=True
        ).stdout
        subprocess.run([*self.linux.ssh(), "tar -x -C /opt && sh /opt/fakes/install.sh"], input=archive, check=True)

    def run(self, line, person=None, directory="C:\\", **options):
        """Run a Windows command line, in an administrator's session or a person's."""
        return self.linux.run(
            json.dumps([person, directory, line]), check=False, user="Administrator", timeout=600, **options
        )

    def shell(self, line):
        done = self.run(f"cmd /c {line}")
        return done.returncode, done.stdout + done.stderr

    def sandbox(self, *argv, **options):
        return self.run(f"{PROGRAM} {subprocess.list2cmdline(argv)}", **options)

    def play(self, playbook, *options, succeeds=True, **variables):
        name = playbook if isinstance(playbook, list) else f"aiagent.sandbox.{playbook}"
        return run_playbook(name, self.name, {**CONNECTION, **variables}, *options, succeeds=succeeds)

    def table(self, name):
        return json.loads(self.linux.run(f"cat {STATE}/{name}.json", check=False).stdout or "{}")

    def write_table(self, name, rows):
        self.linux.run(f"cd {STATE} && cat >test.new && mv test.new {name}.json", input=json.dumps(rows))

    @contextlib.contextmanager
    def editing(self, name):
        rows = self.table(name)
        yield rows
        self.write_table(name, rows)

    @contextlib.contextmanager
    def changed(self, name, change):
        """Apply `change` to a table, and restore the table afterwards."""
        before = self.table(name)
        with self.editing(name) as rows:
            change(rows)
        try:
            yield
        finally:
            self.write_table(name, before)


if __name__ == "__main__":
    FakeWindows(sys.argv[1]).install()
