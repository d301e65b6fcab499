"""Records what a playbook sends to a host, so that a test can apply it many times, and cut it short anywhere."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

from .agents import STATE
from .system import THOROUGH

# make test-all takes every step.
STRIDE = 1 if THOROUGH else 9
MOST_STEPS = 400
LEFTOVERS = f"""find {STATE} /etc/systemd/system /usr/local /run /var/lib \\
    -name '.*.new' -o -name '*.partial' -o -name '*canary*' ! -path '*probe-*/home/*' 2>/dev/null; true"""
FOLDER = "/root/replays"
# Wraps the host's Python. A playbook's last module is the one that changes the host.
RECORDER = f"""#!/bin/sh
cat >{FOLDER}/last.py
cp -a /root/.ansible/tmp {FOLDER}/ 2>/dev/null
exec python3 {FOLDER}/last.py
"""


class Replay:
    def __init__(self, host, name, play):
        """`play` runs the playbook, with the variables that it is given."""
        self._host, self._module = host, f"{FOLDER}/{name}.py"
        host.run(f"mkdir -p {FOLDER}/tmp /root/.ansible/tmp && install /dev/stdin {FOLDER}/python", input=RECORDER)
        host.run(f"cat >{FOLDER}/interrupter.py", input=Path(__file__).with_name("interrupter.py").read_text())
        play(ansible_python_interpreter=f"{FOLDER}/python")
        host.run(f"mv {FOLDER}/last.py {self._module} && cp -a {FOLDER}/tmp /root/.ansible/")

    def apply(self, succeeds=True):
        done = self._host.run(f"python3 {self._module}", check=False)
        result = json.loads(done.stdout)
        assert "resend" not in result and "exception" not in result, result
        assert succeeds in (None, not result.get("failed")), result
        return result

    def interrupt(self, step, command="true", **options):
        """Returns what it was about to do, or None if it finished in fewer steps."""
        done = self._host.run(
            f"python3 {FOLDER}/interrupter.py {self._module} {shlex.join([str(step), command])}", check=False, **options
        )
        return None if done.stdout.strip() else done.stderr.strip() or f"at step {step}"


def interruptions(replay_for):
    """Kill a replay at each step in turn, and yield the number of the turn. `replay_for` is given that number too."""
    for turn, step in enumerate(range(STRIDE // 2 + 1, MOST_STEPS, STRIDE)):
        if not (moment := replay_for(turn).interrupt(step)):
            assert step > 10, "too few steps were seen"
            return
        print(f"killed at step {step}, {moment}")
        yield turn
    raise AssertionError("the deploy never finished")
