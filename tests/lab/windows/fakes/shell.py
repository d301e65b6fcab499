"""Runs one command line as Windows' SSH server does: on pipes, with a console that has no window."""

import json
import os
import shutil
import subprocess
import sys
import threading

# Tests also say in whose session, and where.
line = os.environ.pop("SSH_ORIGINAL_COMMAND")
person, directory, line = json.loads(line) if line.startswith("[") else (None, None, line)
variables = {**os.environ, "FAKE_WINDOWS_USER": person, "USERPROFILE": f"C:\\users\\{person}"} if person else None
pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
process = subprocess.Popen(
    line, bufsize=0, cwd=directory, env=variables, creationflags=subprocess.CREATE_NO_WINDOW, **pipes
)


def copy(source, target):
    with target:
        shutil.copyfileobj(source, target)


own = [os.fdopen(fd, "wb" if fd else "rb", 0) for fd in range(3)]
copiers = [
    threading.Thread(target=copy, args=pair, daemon=True)
    for pair in ((own[0], process.stdin), (process.stdout, own[1]), (process.stderr, own[2]))
]
for copier in copiers:
    copier.start()
status = process.wait()
for copier in copiers[1:]:
    copier.join(5)
# Wine gives Linux the status of whichever thread ends last.
with open(sys.argv[1], "w", encoding="ascii") as file:
    file.write(str(status % 256))
os._exit(0)
