"""Times an ordinary user's start of a command: against other tools, in a large checkout, and with a build inside."""

from __future__ import annotations

import json
import math
import shlex
from pathlib import Path
from statistics import median

from ..lab.playbooks import deploy
from ..lab.system import LabError
from .peers import NPM_PREFIX, PEERS, npm_version
from .report import Figure, median_text
from .workload import fresh_host

LAUNCHES_PER_ROUND, BUILDS_PER_ROUND = 7, 3
OURS = "agent-sandbox exec coder --"
SMALL, LARGE, BUILD = (f"/home/alice/src/{name}" for name in ("small", "large", "build"))
RUNTIME_SETTINGS = {
    "network": {"allowedDomains": ["listed.example"], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
}
POLICY = {
    "users": ["alice"],
    "files": {"workspaces": ["~/src"], "hide": [".env*"]},
    "network": {"allow": ["listed.example"]},
}
PEER_PREFIXES = {
    "sandbox-runtime": f"{NPM_PREFIX}/bin/srt",
    "Codex": f"{NPM_PREFIX}/bin/codex sandbox -c sandbox_mode=workspace-write --",
    # Or it would notice the lab's container, and confine nothing.
    "Firejail": "env -u container firejail --quiet --net=none --read-only=/home/alice --",
}
# The last run prewarms a sandbox after its caller has gone, so this waits for that first.
END_PREWARMED = """set -e; units='agent-sandbox-coder.run.*'; sleep 0.4
timeout 10 sh -c "until systemctl -q is-active '$units'; do sleep 0.1; done"
systemctl kill --signal KILL "$units"
timeout 10 sh -c "while systemctl -q is-active '$units'; do sleep 0.1; done\""""
END_HELPER = "systemctl -q stop agent-sandbox.helper.service"
STARTS = (
    ("warm", "within 10 minutes of their last run", "Firejail", 0.9),
    ("cold", "with nothing prewarmed", "sandbox-runtime", 0.35),
    ("first", "with nothing prewarmed and no helper running", "sandbox-runtime", 0.35),
)
TIMER = Path(__file__).with_name("launch_timer.py").read_text()
CHECKOUTS = r"""
git config --global user.name Alice && git config --global user.email alice@lab.example
mkdir -p src/small src/large src/build && cd src
echo text >small/README
python3 -c '
import os
for folder in range(1000):
    os.mkdir(f"large/{folder}")
    for file in range(100):
        open(f"large/{folder}/{file}", "w").write(str(file))
for unit in range(60):
    functions = (f"int f{unit}_{n}(char *s) {{ int t = 0; while (*s) t = t * {n} + *s++; "
                 f"return printf(\"%d\", t); }}\n"
                 for n in range(20))
    open(f"build/unit{unit}.c", "w").write("#include <stdio.h>\n#include <stdlib.h>\n" + "".join(functions))
'
printf 'CFLAGS = -O2 -fPIC\nlib.so: $(patsubst %%.c,%%.o,$(wildcard *.c))\n\t$(CC) -shared -o $@ $^\n' >build/Makefile
printf '*.o\n*.so\n' >build/.gitignore
for folder in *; do git -C $folder init -q && git -C $folder add -A && git -C $folder commit -qm Start; done
"""
# Runs in the sandbox. It creates a hide match, and spins until a mask is mounted on it.
COVER_TIMER = """import os, sys, time
for number in range(int(sys.argv[1])):
    time.sleep(0.1)
    device, started = os.stat(".").st_dev, time.monotonic()
    os.mknod(path := f".env.{number}")
    while os.stat(path).st_dev == device:
        if time.monotonic() > started + 10:
            sys.exit("The match was never masked.")
    print(1000 * (time.monotonic() - started))
"""


def timed(host, count, cases):
    """For each case, the milliseconds until its command's first output, and until its end."""
    order = json.dumps({"count": count, "cases": cases})
    return json.loads(host.run(f"python3 -c {shlex.quote(TIMER)}", input=order, timeout=1800).stdout)


def timed_case(folder, command, before="true"):
    return {"folder": folder, "argv": shlex.split(command), "before": before}


def _require_confinement(host, prefixes):
    """A tool that lets a write outside the checkout pass is doing less work than the others."""
    for name, prefix in prefixes.items():
        done = host.run(
            f"cd {SMALL} && {prefix} sh -c 'echo started; touch /home/alice/outside'; test ! -e ~/outside",
            user="alice",
            check=False,
        )
        if done.returncode or "started" not in done.stdout:
            raise LabError(f"{name} does not confine a command here: {done.stdout}{done.stderr}")


def measure(rounds):
    with fresh_host(PEERS.name, {}) as host:
        host.run(f"set -e\n{CHECKOUTS}", user="alice")
        host.run("cat >.srt-settings.json", input=json.dumps(RUNTIME_SETTINGS), user="alice")
        deploy(host.name, {"coder": POLICY})
        _require_confinement(host, {"agent-sandbox": OURS, **PEER_PREFIXES})
        yield from _starts(host, rounds * LAUNCHES_PER_ROUND)
        yield _mask_delay(host, rounds * LAUNCHES_PER_ROUND)
        yield _build(host, rounds * BUILDS_PER_ROUND)


def _starts(host, count):
    cases = {name: timed_case(SMALL, f"{prefix} true") for name, prefix in PEER_PREFIXES.items()}
    cases["first"] = timed_case(SMALL, f"{OURS} true", before=f"{END_PREWARMED}; {END_HELPER}")
    cases["cold"] = timed_case(SMALL, f"{OURS} true", before=END_PREWARMED)
    cases["warm"] = timed_case(SMALL, f"{OURS} true")
    cases.update({folder: timed_case(folder, f"{OURS} echo") for folder in (SMALL, LARGE)})
    times = timed(host, count, cases)
    whole = {name: taken["end"] for name, taken in times.items()}
    versions = {
        "sandbox-runtime": npm_version(host, "@anthropic-ai/sandbox-runtime"),
        "Codex": npm_version(host, "@openai/codex"),
        "Firejail": host.run("firejail --version").stdout.split()[2],
    }
    peers = {name: f"{name} {versions[name]}: {median_text(whole[name], 'ms', 0)}" for name in PEER_PREFIXES}
    for case, when, peer, target in STARTS:
        ratio = median(whole[case]) / median(whole[peer])
        result = f"{median_text(whole[case], 'ms', 0)}, {math.ceil(100 * ratio) / 100:.2f} of {peer}"
        name, baseline = f"A person's `exec NAME -- true`, {when}", "; ".join(peers.values())
        yield Figure(name, result, baseline, f"{target} of {peer}", ratio <= target)
    small, large = times[SMALL]["output"], times[LARGE]["output"]
    yield Figure(
        "Until the command starts, in a checkout of 100,000 files",
        f"{median_text(large, 'ms', 0)}; until the run ends, {median_text(whole[LARGE], 'ms', 0)}",
        f"with one file: {median_text(small, 'ms', 0)}",
        "within 10%",
        median(large) <= 1.1 * median(small),
    )


def _mask_delay(host, count):
    done = host.run(f"cd {SMALL} && {OURS} python3 -c {shlex.quote(COVER_TIMER)} {count} && rm .env.*", user="alice")
    return Figure(
        "Until a new match of `files.hide` is masked",
        median_text(list(map(float, done.stdout.split())), "ms", 1),
        "",
        "",
        None,
    )


def _build(host, count):
    clean = f"rm -f {BUILD}/*.o {BUILD}/*.so"
    times = timed(
        host,
        count,
        {"inside": timed_case(BUILD, f"{OURS} make -s", clean), "outside": timed_case(BUILD, "make -s", clean)},
    )
    inside, outside = ([taken / 1000 for taken in times[place]["end"]] for place in ("inside", "outside"))
    ratio = median(inside) / median(outside)
    result = f"{median_text(inside, 's', 2)}, {ratio:.3f} of outside"
    return Figure(
        "Building 60 C files, the sandbox's start included",
        result,
        median_text(outside, "s", 2),
        "within 5%",
        ratio <= 1.05,
    )
