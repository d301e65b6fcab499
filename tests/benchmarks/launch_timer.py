"""Times commands as alice, or as a case's `user`. It runs as root on the host, so that SSH is not timed."""

import json
import os
import pwd
import subprocess
import sys
import time

# What one command leaves to do in the background must not slow the next.
PAUSE_SECONDS = 0.4

order = json.load(sys.stdin)
times = {name: {"output": [], "end": []} for name in order["cases"]}
for _turn in range(order["count"]):
    for name, case in order["cases"].items():
        user = pwd.getpwnam(case.get("user", "alice"))
        environment = {"HOME": user.pw_dir, "PATH": os.environ["PATH"], "USER": user.pw_name}
        subprocess.run(case["before"], shell=True, check=True)
        time.sleep(PAUSE_SECONDS)
        started = time.monotonic()
        with subprocess.Popen(
            case["argv"], cwd=case["folder"], env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            user=user.pw_uid, group=user.pw_gid, extra_groups=[],
        ) as process:  # fmt: skip
            process.stdout.read(1)
            times[name]["output"].append(1000 * (time.monotonic() - started))
        times[name]["end"].append(1000 * (time.monotonic() - started))
        if process.returncode:
            sys.exit(f"{name} exited with {process.returncode}")
json.dump(times, sys.stdout)
