"""Runs a recorded Ansible module on a lab host, and kills it before its Nth step that changes something.

The arguments are the module's file, N or some words of the step, and a shell command to run in place of that step.
"""

import os
import runpy
import signal
import sys

CHANGES = {"os.rename": 1, "os.symlink": 1, "os.mkdir": 0, "os.remove": 0, "os.rmdir": 0}
PLACES = ("/var/lib/agent-sandbox/", "/etc/", "/usr/local/")
LOOKS = {"show", "list-units", "--version", "list", "-l"}

module, last_step, last_command = sys.argv[1], sys.argv[2], sys.argv[3]
own_pid, steps = os.getpid(), []


def describe(event, arguments):
    if event == "subprocess.Popen":
        argv = list(map(str, arguments[1]))
        return None if LOOKS & set(argv) else " ".join(argv)[:100]
    path = str(arguments[CHANGES[event]]) if event in CHANGES else ""
    return f"{event} {path}" if path.startswith(PLACES) and (event != "os.remove" or os.path.lexists(path)) else None


def watch(event, arguments):
    if os.getpid() == own_pid and (step := describe(event, arguments)):
        steps.append(step)
        if len(steps) == int(last_step) if last_step.isdigit() else last_step in step:
            os.write(2, f"before {step}\n".encode())
            os.system(last_command)
            os.kill(own_pid, signal.SIGKILL)


sys.addaudithook(watch)
runpy.run_path(module, run_name="__main__")
