"""An agent with two policies that differ in everything. However a deploy ends, a run must get only one of them."""

from __future__ import annotations

from functools import partial

from .agents import Agent
from .playbooks import deploy
from .replays import Replay

SIDES = ("old", "new")
LOOK = (
    'echo "$SIDE" $(cat side /srv/*-side/file); for side in old new; do getent hosts $side.example >/dev/null && '
    "echo $side; done; true"
)


def policy(side, folder):
    code = folder / side
    code.mkdir(exist_ok=True)
    (code / "side").write_text(f"{side}\n")
    return {
        "code": str(code),
        "command": ["sh", "-c", "echo on the $SIDE side; exec sleep infinity"],
        "service": True,
        "files": {"read": [f"/srv/{side}-side"]},
        "environment": {"SIDE": side},
        "secrets": {"TOKEN": f"{side}-token"},
        "network": {"allow": [f"{side}.example"], "publish": [8100 + SIDES.index(side), 8102]},
    }


class TwoPolicies:
    def __init__(self, host, folder, **changes):
        """`changes` has further keys for each side. Ends under the new policy."""
        self.host, self.agent = host, Agent(host, "twofold")
        host.run("for side in old new; do mkdir -p /srv/$side-side; echo $side >/srv/$side-side/file; done")
        self.replays = {
            side: Replay(
                host, side, partial(deploy, host.name, {"twofold": {**policy(side, folder), **changes.get(side, {})}})
            )
            for side in SIDES
        }
        self.agent.sh('echo precious >"$SANDBOX_DATA/file"', check=True)

    def side(self):
        """Return the policy that a run starts under, or "stopped". Fail if it gets parts of both."""
        done = self.agent.sh(LOOK)
        if done.returncode in (125, 127):
            return "stopped"
        *confinement, network = done.stdout.split()
        # For a moment after the switch, a running gateway may still have the other policy's rules, but never both.
        assert len(confinement) == 3 and len(set(confinement)) == 1 and network in SIDES, done.stdout + done.stderr
        return confinement[0]

    def assert_never_open(self):
        escaped = (
            f"for pid in $(pgrep -u {self.agent.account} -x sleep); do test ! -e /proc/$pid/root/var/lib || "
            "exit 1; done"
        )
        self.host.run(escaped)
        return self.side()

    def assert_converges(self, side):
        self.replays[side].apply()
        assert self.agent.sh(f'{LOOK}; cat "$SANDBOX_DATA/file"').stdout.split() == [side] * 4 + ["precious"]
        assert not self.replays[side].apply()["changed"]
        self.host.run(f"grep -qxz SIDE={side} /proc/$(pgrep -u {self.agent.account} -x sleep)/environ")
