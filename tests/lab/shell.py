"""An interactive bash on a lab host, behind a real terminal."""

from __future__ import annotations

import os
import pty
import select
import subprocess
import termios


class Shell:
    def __init__(self, host, user="root", seconds=30):
        self.seconds = seconds
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (30, 100))
        argv = ["setsid", "-c", *host.ssh("-tt", "-S", "none", user=user), "PS1='outer> ' TERM=vt100 bash --norc"]
        self.process = subprocess.Popen(argv, stdin=slave, stdout=slave, stderr=slave)
        os.close(slave)
        self.seen = ""

    def __enter__(self):
        self.type("", "outer> ")
        return self

    def __exit__(self, *_details):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys, expect):
        os.write(self.master, keys.encode())
        while expect not in self.seen:
            assert select.select([self.master], [], [], self.seconds)[0], f"{expect!r} never came; got {self.seen!r}"
            self.seen += os.read(self.master, 4096).decode()
        before, _found, self.seen = self.seen.partition(expect)
        return before
