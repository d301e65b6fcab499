"""What an agent can read and write, checked without the product's own probe."""

from __future__ import annotations

import shlex

import pytest

from tests.lab.agents import STATE, Agent, eventually, temporarily

AWKWARD_PATH = "/srv/réad 'a\" b %n $x {c,d}* \\e:f"


@pytest.mark.parametrize(
    "script",
    [
        "cat /home/alice/diary",
        "cat /etc/company.conf",
        "cat /srv/public/file",
        "grep alice /etc/passwd",
        "ls /var/log",
        "ls /sys/class/net",
        "cat /sys/fs/cgroup/init.scope/cgroup.procs",
        "touch /srv/open/by-bare && rm /srv/open/by-bare",
    ],
)
def test_an_empty_policy_grants_nothing(bare, script):
    bare.assert_only_sandbox_refuses(script)


def test_nothing_is_writable_but_its_own_folders(bare):
    found = bare.sh("find / -path /proc -prune -o \\( -type d -o -type f \\) -writable -print -prune").stdout.split()
    assert sorted(found) == ["/dev/mqueue", "/dev/shm", "/sandbox/data", "/sandbox/home", "/tmp", "/var/tmp"]


def test_read_grants_are_readable(worker):
    for folder in ("/srv/public", "/srv/private", AWKWARD_PATH):
        assert worker.run("cat", f"{folder}/file").stdout == "content\n"


def test_a_read_grant_is_not_writable(worker):
    worker.assert_only_sandbox_refuses(": >>/srv/public/file")
    assert worker.sh(": >>/srv/private/file").returncode != 0


def test_a_folder_beside_a_grant_stays_out_of_reach(worker):
    worker.assert_only_sandbox_refuses("cat /home/alice/diary")
    worker.assert_only_sandbox_refuses("ln -sfn /home/alice/diary /srv/open/link && cat /srv/open/link")


def test_an_idmapped_grant_stores_files_as_their_owners(host, worker):
    assert worker.unconfined("touch /srv/work/new").returncode != 0
    worker.sh("mkdir /srv/work/new && echo made >/srv/work/new/file && echo more >>/srv/work/file", check=True)
    for path in ("/srv/work", "/srv/work/new", "/srv/work/new/file"):
        assert (host.file(path).user, host.file(path).group) == ("alice", "alice")
    assert worker.sh("chmod u+s /srv/work/new/file").returncode != 0


def test_a_grant_through_roots_link_works_by_both_names(host, worker):
    worker.sh("echo hello >/srv/shortcut/note && grep -q hello /srv/open/note", check=True)
    assert host.file("/srv/open/note").user == worker.account


@pytest.mark.parametrize(
    "script",
    [
        "grep . /srv/work/conf/.env",
        "echo x >/srv/work/conf/.env",
        "chmod 666 /srv/work/conf/.env",
        "touch /srv/work/conf/keys/new",
        "cat /srv/work/conf/keys/id",
        "rm /srv/work/conf/.env",
        "mv /srv/work/conf/keys /srv/work/keys",
        "python3 -c \"import os; os.rename('/srv/work/conf', '/srv/work/moved')\"",
        "ln /srv/work/conf/.env /srv/work/conf/copy",
        "grep . /usr/lib/os-release",
        "grep . /lib/os-release",
    ],
)
def test_hidden_paths_stay_hidden(host, worker, script):
    done = worker.sh(f"echo started; {script}")
    assert done.stdout == "started\n"
    assert done.returncode != 0
    assert host.file("/srv/work/conf/.env").content_string == "password\n"
    assert host.file("/srv/work/conf/keys/id").exists


def test_hidden_paths_are_empty_rather_than_errors(worker):
    assert worker.sh("cat /srv/work/conf/.env /lib/os-release; ls -A /srv/work/conf/keys", check=True).stdout == ""


@pytest.mark.parametrize("save", ["sed -i s/password/password/ .env", "mv .env old.env; cp -p old.env .env"])
def test_a_hidden_file_that_is_replaced_is_masked_again_in_the_service(lab, worker, save):
    inside = f"/proc/{worker.service_pid()}/root/srv/work/conf/.env"
    lab.run(f"cd /srv/work/conf; {save}")
    eventually(lambda: lab.run(f"cat {inside}").stdout == "")
    assert lab.run("cat /srv/work/conf/.env").stdout == "password\n"


def test_the_neighbours_of_a_hidden_path_stay_writable(worker):
    worker.sh("echo x >/srv/work/conf/other && mv /srv/work/conf/other /srv/work/other", check=True)


def test_code_is_roots_and_read_only(worker):
    assert worker.sh('stat -c "%U %a" "$SANDBOX_CODE/run.sh"; pwd').stdout == "root 755\n/sandbox/code\n"
    assert worker.sh("touch new || echo >>agent.py || chmod 777 .").returncode != 0


def test_home_and_data_persist_and_are_private(host, lab, worker, bare):
    worker.sh(
        'echo kept >"$HOME/note"; echo kept >"$SANDBOX_DATA/note"; chmod -R 777 "$HOME" "$SANDBOX_DATA"', check=True
    )
    assert worker.sh('cat ~/note "$SANDBOX_DATA/note"').stdout == "kept\nkept\n"
    assert host.file(f"{worker.data}/note").user == worker.account
    assert lab.run(f"su alice -c 'cat {worker.data}/note'", check=False).returncode != 0
    assert bare.sh(f'cat ~/note || cat "$SANDBOX_DATA/note" || ls {STATE}').returncode != 0


@pytest.mark.parametrize("folder", ["/tmp", "/var/tmp", "/dev/shm"])
def test_two_agents_use_one_name_under_temp(host, worker, bare, folder):
    with worker.in_background(f"umask 077; echo first >{folder}/same"):
        done = bare.sh(f"test ! -e {folder}/same && echo second >{folder}/same && cat {folder}/same")
        assert done.stdout == "second\n"
        assert not host.file(f"{folder}/same").exists


def test_no_mount_of_a_sandbox_appears_on_the_host(host, worker):
    before = host.file("/proc/1/mountinfo").content_string
    with worker.in_background("true"):
        assert host.file("/proc/1/mountinfo").content_string == before


def test_a_later_host_mount_does_not_arrive(lab, worker):
    mount = "mount -t tmpfs -o mode=777 tmpfs /srv/public/nested && touch /srv/public/nested/late"
    with worker.in_background("true"), temporarily(lab, mount, "umount /srv/public/nested"):
        assert lab.run(f"ls /proc/{worker.service_pid()}/root/srv/public/nested").stdout == ""


def test_a_mount_beneath_a_grant_shows_neither_itself_nor_what_it_covers(lab, worker):
    mount = """mkdir -m 777 /srv/work/mount && touch /srv/work/mount/under &&
        mount -t tmpfs tmpfs /srv/work/mount && touch /srv/work/mount/over"""
    with temporarily(lab, mount, "umount /srv/work/mount; rm -r /srv/work/mount"):
        assert worker.sh("ls -A /srv/work/mount; touch /srv/work/mount/lost || echo refused").stdout == "refused\n"


def test_a_socket_in_a_read_grant_does_not_connect(lab, worker):
    listen = """import os, socket, time; os.umask(0)
s = socket.socket(socket.AF_UNIX); s.bind('/srv/public/socket'); s.listen(); time.sleep(60)"""
    start = f"""systemd-run -q --unit listener python3 -c {shlex.quote(listen)}
        timeout 20 sh -c 'until test -S /srv/public/socket; do sleep .1; done'"""
    with temporarily(lab, start, "systemctl stop listener; rm /srv/public/socket"):
        worker.assert_only_sandbox_refuses(
            "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('/srv/public/socket')\""
        )


def test_etc_can_be_granted_for_reading(lab):
    reader = Agent(lab, "echo")
    assert reader.sh("cat /etc/company.conf; id -un").stdout == "setting\nagent-echo\n"
    assert reader.sh("cat /etc/shadow").returncode != 0
