"""The processes that take calls have limits that bite, and no live run shares them. Every hog here is bounded."""

from __future__ import annotations

from tests.lab.people import Person, ask

# Stands in for a reader that a caller has got to use too much. Its own cap keeps the host safe if no limit bites.
HOG = """cd /sys/fs/cgroup/system.slice/agent-sandbox.intake.*.scope && echo $$ >cgroup.procs
cat memory.max pids.max; echo 32M >memory.max; python3 -c 'b"x" * (100 << 20)'; echo $?; echo 512M >memory.max"""


def test_exhausting_the_intake_ends_no_run(lab):
    Person(lab, "alice", folder="~").bare("mkdir -p src/limits")
    alice = Person(lab, "alice", folder="~/src/limits")
    with alice.in_background() as run:
        assert lab.run(HOG).stdout.split() == [str(512 << 20), "256", "137"]
        service = "cd /sys/fs/cgroup/system.slice/agent-sandbox.helper.service; cat memory.max pids.max"
        assert lab.run(service).stdout.split() == ["max", "max"]
        assert ask(run, "echo alive") == "alive"
        assert alice.confined("echo started").stdout == "started\n"
