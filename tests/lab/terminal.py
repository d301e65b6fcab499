"""Acts as the user of a full-screen program on a lab host."""

from __future__ import annotations

import contextlib
import os
import pty
import re
import select
import subprocess
import termios
import time

CONTROL_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_].*?(?:\x07|\x1b\\)|.)", re.DOTALL)
# Programs wait for a terminal to say where its cursor is, and what it is.
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def _letters(text):
    """Reduce text to its letters, since programs draw spaces by moving the cursor, and wrap lines anywhere."""
    return re.sub(r"\s", "", text)


class Terminal:
    def __init__(self, fd):
        self._fd, self._unread = fd, b""

    def _read(self, seconds):
        if select.select([self._fd], [], [], seconds)[0]:
            try:
                data = os.read(self._fd, 1 << 16)
            except OSError:
                raise AssertionError(f"the program ended:\n{self._text()[-3000:]}") from None
            self._unread += data
            for question, answer in ANSWERS.items():
                os.write(self._fd, answer * data.count(question))

    def _text(self):
        return CONTROL_SEQUENCE.sub(b"", self._unread).decode(errors="replace")

    def expect(self, text, seconds=120):
        self.find(re.escape(_letters(text)), seconds)

    def find(self, pattern, seconds=120):
        """Wait for the screen to match a pattern that is written without spaces, and return the match."""
        return self.wait_for(repr(pattern), lambda: re.search(pattern, _letters(self._text())), seconds)[0]

    def wait_for(self, what, condition, seconds=120):
        """Keep reading the screen meanwhile, or the program would block."""
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"{what} never appeared:\n{self._text()[-3000:]}"
            self._read(0.2)
        return result

    def type(self, *keys, pause=0.7):
        """Type with pauses, since programs take fast input for a paste."""
        self._unread = b""
        for key in keys:
            pause_ends = time.monotonic() + pause
            while time.monotonic() < pause_ends:
                self._read(0.1)
            os.write(self._fd, key.encode())

    def walk_through(self, steps):
        """Each step is what the screen shows, and the keys that answer it."""
        for shown, *keys in steps:
            self.expect(shown)
            self.type(*keys)

    def complete_line(self, *parts, **options):
        """Type agent-sandbox and each part with a tab after it. Then make the shell echo that line and "completed"."""
        self.type("agent-sandbox " + "".join(f"{part}\t" for part in parts), "\x01echo \x05 comp''leted\r", **options)


@contextlib.contextmanager
def terminal(host, command, user="root"):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    environment = {**os.environ, "TERM": "xterm-256color"}
    argv = [*host.ssh("-tt", "-S", "none", user=user), command]
    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)
