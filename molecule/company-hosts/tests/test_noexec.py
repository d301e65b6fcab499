"""/var, /tmp, /run, /dev/shm and /home have noexec. The service, which is a script in `code`, is tested elsewhere."""

from __future__ import annotations

import shlex

import pytest

from tests.lab.agents import STATE, Agent, temporarily
from tests.lab.playbooks import deploy
from tests.lab.repositories import commit

BUILD_AND_RUN = """set -e
echo 'int main(void) { return 0; }' >program.c
cc -o program program.c; ./program
cc -shared -o module.so program.c; python3 -c 'import ctypes; ctypes.CDLL("./module.so")'
"""
# The kernel locks the flags of the mounts that a new user namespace gets, and a bind mount of one keeps the lock.
MOUNT_LOCKED = f"""
import ctypes, os, subprocess
libc, ours = ctypes.CDLL(None), os.open("/proc/self/ns/mnt", os.O_RDONLY)
with subprocess.Popen(["unshare", "-Urm", "cat"], stdin=-1, stdout=-1, bufsize=0) as holder:
    holder.stdin.write(b"x"), holder.stdout.read(1)
    assert libc.setns(os.open(f"/proc/{{holder.pid}}/ns/mnt", os.O_RDONLY), 0) == 0
    mount = libc.syscall(428, -100, b"{STATE}", 1)  # open_tree
    assert libc.setns(ours, 0) == 0
    assert libc.syscall(429, mount, b"", -100, b"{STATE}", 4) == 0  # move_mount
"""


@pytest.mark.parametrize("folder", ["~", "$SANDBOX_DATA", "/tmp", "/var/tmp"])
def test_programs_and_native_modules_run_in_the_agents_own_folders(lab, in_home, folder):
    script = f"cd {folder} || exit; {BUILD_AND_RUN}"
    Agent(lab, "server").sh(script, check=True)
    in_home.confined(script)


def test_nothing_can_run_outside_that_could_not_before(lab):
    server = Agent(lab, "server")
    with server.in_background("cp /bin/true ~/copy && cp /bin/true /tmp/copy && ~/copy && /tmp/copy || exit"):
        copies = lab.run(f"ls {STATE}/data/server/service/home/copy /tmp/systemd-private-*/tmp/copy").stdout.split()
        assert [lab.run(copy, check=False).returncode for copy in copies] == [126, 126]


def test_grants_checkouts_and_their_held_files_stay_as_the_administrator_mounted_them(in_home, in_team):
    held = "mkdir .vscode; cp /bin/true .vscode/program; cp /bin/true program"
    attempts = "for each in /home/shared/program ./program .vscode/program; do $each; echo $?; done"
    for person, statuses in ((in_home, ["126", "126", "126"]), (in_team, ["126", "0", "0"])):
        assert person.bare(f"{held}; {attempts}").stdout.split() == statuses
        assert person.confined(attempts).stdout.split() == statuses


def test_a_companys_hook_and_signing_work_in_a_checkout_with_noexec(lab, in_home):
    hook = "printf '#!/bin/sh\\necho checked >>$1' | install -D /dev/stdin /opt/hooks/commit-msg"
    with temporarily(lab, hook, "rm -r /opt/hooks"):
        in_home.bare("git config core.hooksPath /opt/hooks")
        in_home.confined(commit("agents"))
    assert in_home.bare("git verify-commit HEAD && git log -1 --format=%s").stdout == "agents checked\n"


def test_a_noexec_that_root_cannot_lift_is_refused_before_any_change(lab):
    with temporarily(lab, f"python3 -c {shlex.quote(MOUNT_LOCKED)}", f"umount -l {STATE}"):
        outcome = deploy(lab.name, {"locked": {}}, succeeds=False)
    assert "noexec that root cannot lift" in outcome.text
    assert not outcome.changed
    assert lab.run("id agent-locked", check=False).returncode == 1
