"""People's runs where homes cannot be idmapped. The scenario nfs-vm runs these on NFS with root_squash."""

from __future__ import annotations

import pytest

from tests.lab.agents import eventually, program_edit, temporarily
from tests.lab.people import Person, ask

START = """git init -q; mkdir -p .vscode deep/er; echo mine | tee README .mcp.json >.vscode/tasks.json
git add -A; git commit -qm Start; echo secret | tee .env >deep/er/.env"""
SHARES = "_platform/linux/privileged/fuse_shares.py"
SERVER = "_platform/linux/privileged/fuse_server.py"
LEFT_BEHIND = """pgrep -x bindfs; grep fuse.agent-sandbox /proc/self/mounts
find . ~/.agent-sandbox ! -user alice -o -name '.nfs*' -o -name '.fuse_hidden*' -o -name '.agent-sandbox-*'
ls .git | grep agent-sandbox; true"""


def checkout_in(lab, parent):
    alice = Person(lab, "alice")
    folder = alice.bare(f"mktemp -d {parent}/work-XXXXXX").stdout.strip()
    alice.at(folder).bare(START)
    return alice.at(folder)


@pytest.fixture
def alice(lab):
    return checkout_in(lab, "~/src")


def test_work_and_commits_arrive_as_the_persons_and_nothing_is_left(alice):
    done = alice.confined(
        """set -e; umask 022; id -un; stat -f -c %T .; test -O README
        mkdir new; echo text >new/file; ln -s file new/link
        printf '#!/bin/sh\\necho ran' >tool; chmod +x tool; ./tool; cat new/link; git add new tool; git commit -qm Agent
        echo scratch >gone; exec 3<gone; rm gone; sleep 600 >/dev/null 2>&1 &"""
    )
    account, file_system, *rest = done.stdout.split()
    assert (account, file_system[:4], rest) == ("agent-coder", "fuse", ["ran", "text"])
    assert alice.bare("git log -1 --format=%s; git status -s -uno").stdout == "Agent\n"
    assert alice.bare("stat -c '%U:%G %a' new new/file").stdout == "alice:alice 755\nalice:alice 644\n"
    assert alice.bare(LEFT_BEHIND).stdout == ""


def test_the_boundaries_hold(alice):
    alice.bare("mkdir -p ~/.helper; echo rules >~/.helper/RULES.md")
    done = alice.confined(
        "cat .env deep/er/.env ~/.tools/login ~/.notes ~/.helper/RULES.md; tool\n"
        "for act in 'cat ~/.ssh/id' 'ls ~/src/other' 'touch ~/.tools/x' 'mv .git x' 'mv deep x' 'rm .env' \\\n"
        "  'ln .env x' 'chmod u+s README' 'setfacl -m u:root:r README'; do sh -c \"$act\" && echo $act; done\n"
        "echo '# agent' | tee -a .git/config >.git/hooks/post-checkout; agent-sandbox why ./deep/er/.env | head -1"
    )
    *lines, why = done.stdout.splitlines()
    assert lines == ["notes of alice", "rules", "v10"]
    assert "  hidden  " in why
    assert alice.bare("grep -rl '# agent' .git", check=False).stdout == ""


def test_a_file_servers_snapshots_do_not_show_what_is_hidden(alice):
    """Ordinary folders stand in for those that a file server makes up."""
    copies = ".snapshot/daily/old .zfs/snapshot/daily/old deep/.snapshot/daily/old"
    alice.bare(f"for copy in {copies} later/.snapshot/old; do mkdir -p $(dirname $copy); echo secret >$copy; done")
    with alice.in_background() as run:
        assert ask(run, f"echo [$(cat {copies} 2>/dev/null)]") == "[]"
        assert ask(run, "cat later/.snapshot/old") == "secret"
        alice.bare("echo secret >later/.env")
        eventually(lambda: ask(run, "echo [$(cat later/.snapshot/old 2>/dev/null)]") == "[]")


def test_a_teams_folder_that_is_only_read_does_not_give_new_files_to_the_team(alice):
    alice.bare("chgrp developers ~/.tools; chmod g+s ~/.tools")
    try:
        alice.confined("touch new")
    finally:
        alice.bare("chmod g-s ~/.tools; chgrp alice ~/.tools")
    assert alice.bare("stat -c %G new").stdout == "alice\n"


def test_the_agent_cannot_make_the_server_take_memory_without_end(lab, alice):
    alice.bare("mkdir wide; cd wide; seq -f %0200g 2000 | xargs touch")
    hold_open = "python3 -c 'import os; [next(each) for each in [os.scandir(\"wide\") for n in range(100)]]'"
    with temporarily(lab, *program_edit(SERVER, "MOST_BYTES = 1 << 30", "MOST_BYTES = 1 << 24")):
        assert "Cannot allocate memory" in alice.confined(hold_open, check=False).stderr
    alice.confined(hold_open)


def test_a_mask_outlasts_a_failed_lookup(alice):
    """On top of FUSE, the kernel would drop it. The person closes the folder, as a second run could."""
    with alice.in_background("cd deep/er") as run:
        alice.bare("chmod 0 deep")
        ask(run, "cat .env >/dev/null 2>&1; echo")
        alice.bare("chmod 755 deep")
        assert ask(run, "echo [$(cat .env)]") == "[]"


def test_a_folder_swapped_for_a_link_leads_nowhere(lab, alice):
    lab.run("echo masked >/usr/local/etc/canary")

    def read_through_link():
        alice.bare("rm -rf swap swapped; mkdir -p swap/etc")
        with alice.in_background("cd swap/etc") as run:
            alice.bare("mv swap swapped; ln -s /usr/local swap")
            return ask(run, "echo [$(cat canary)]")

    assert read_through_link() == "[]"
    with temporarily(lab, *program_edit(SHARES, "add=kernel.NO_SYMLINKS", "add=0")):
        assert read_through_link() == "[masked]"


def test_the_server_has_only_the_persons_rights_and_the_shares(lab, alice):
    with alice.in_background():
        pid = lab.run("pgrep -nx bindfs").stdout.strip()
        status = dict(line.split(":", 1) for line in lab.run(f"cat /proc/{pid}/status").stdout.splitlines())
        assert set(status["Uid"].split()) == {alice.bare("id -u").stdout.strip()}
        assert (int(status["CapPrm"], 16), int(status["NoNewPrivs"])) == (0, 1)
        assert lab.run(f"readlink /proc/{pid}/ns/net /proc/1/ns/net | uniq | wc -l").stdout == "2\n"
        assert lab.run(f"ls /proc/{pid}/root/home/alice/src").stdout.split() == [alice.folder.rpartition("/")[2]]
        assert alice.bare(f"ls /proc/{pid}/root/", check=False).returncode


def test_what_the_person_changes_shows_at_once_and_stays_hidden(alice):
    with alice.in_background("cat README >/dev/null") as run:
        alice.bare("echo a much longer text >README; echo new >next; mv next .env; echo new >.env.local")
        assert ask(run, "cat README") == "a much longer text"
        eventually(lambda: ask(run, "echo [$(cat .env .env.local)]") == "[]")
        alice.bare("git commit -qm Person README")
        eventually(lambda: ask(run, "git log -1 --format=%s") == "Person")


@pytest.mark.parametrize("parent", ["~/src", "/srv/team"], ids=["in the home", "on a local disk"])
def test_held_files_wait_for_the_person(lab, parent):
    alice, paths = checkout_in(lab, parent), ".mcp.json .vscode/tasks.json .exrc"
    with alice.in_background(f"echo new | tee {paths} >/dev/null") as run:
        assert alice.bare("cat .mcp.json .vscode/tasks.json").stdout == "mine\nmine\n"
        eventually(lambda: alice.bare("cat .exrc", check=False).stdout == "")
        eventually(lambda: ask(run, f"echo $(cat {paths})") == "new new new")
        assert "agent-sandbox accept" in run.communicate()[1]
    assert alice.bare(LEFT_BEHIND).stdout == ""
    alice.bare("agent-sandbox accept --yes")
    assert alice.bare(f"cat {paths}").stdout == "new\n" * 3


def test_a_held_file_that_the_person_replaces_is_held_again(alice):
    with alice.in_background() as run:
        alice.bare("sed -i s/mine/later/ .mcp.json")
        eventually(lambda: alice.host.run("grep -c /.mcp.json /proc/$(pgrep -nx bindfs)/mounts", False).stdout == "1\n")
        assert ask(run, "echo new >>.mcp.json; echo $(cat .mcp.json)") == "later new"
        assert alice.bare("cat .mcp.json").stdout == "later\n"


def test_a_run_is_undone(alice):
    alice.bare("echo idea >notes")
    alice.confined("rm notes; echo lost >README; git commit -qam Agent")
    alice.bare("agent-sandbox undo")
    assert alice.bare("cat notes README; git log -1 --format=%s").stdout == "idea\nmine\nStart\n"


def test_commits_survive_the_servers_death(alice):
    with alice.in_background("git commit -qm Agent --allow-empty") as run:
        alice.bare("kill -KILL $(pgrep -nx bindfs)")
        assert ask(run, "cat .env README 2>/dev/null; echo $?") in ("1", "")
        run.communicate()
    assert alice.bare("git log --all --format=%s").stdout == "Agent\nStart\n"
    assert alice.bare(LEFT_BEHIND).stdout == ""


def test_the_server_ends_when_roots_process_is_killed(lab, alice):
    with alice.in_background():
        lab.run("kill -KILL $(ps -o ppid= $(pgrep -nx bindfs))")
        eventually(lambda: lab.run("pgrep -x bindfs", check=False).returncode)


def test_the_proof_covers_this_way_of_sharing(lab):
    edit = program_edit(SHARES, "(mounts, self.paths)", "([m for m in mounts if m.mount >= 0], self.paths)")
    with temporarily(lab, *edit):
        assert "a file in the checkout that a pattern hides" in lab.run("agent-sandbox verify", check=False).stdout
