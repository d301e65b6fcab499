"""The account, the process's confinement, the network and secrets, checked without the product's own probe."""

from __future__ import annotations

import re

import pytest

from tests.lab.agents import eventually, temporarily

SECRET = "s3cret-%n-$x-'é\"\nsecond line"


def python(code):
    return f'python3 -c "import ctypes, os, socket; libc = ctypes.CDLL(None); {code}"'


def test_the_account_is_locked_and_alone(host, worker):
    user = host.user(worker.account)
    assert user.uid < 1000
    assert user.shell.endswith("/nologin")
    assert user.groups == [worker.account]
    assert user.password == "!"
    assert host.run("su -s /bin/true %s", worker.account).rc != 0
    group = f"{user.gid}({user.name})"
    assert worker.run("id").stdout == f"uid={user.uid}({user.name}) gid={group} groups={group}\n"


@pytest.mark.parametrize(
    "script",
    [
        "unshare --user true",
        "f=$(mktemp) && chmod u+s $f && rm $f",
        "cat /proc/1/cmdline",
        "pgrep -x sshd",
        "cat /proc/kallsyms",
        "test -S /run/dbus/system_bus_socket",
        "systemctl is-system-running",
        python("socket.socket(socket.AF_UNIX).connect('/run/systemd/journal/stdout')"),
        python("socket.create_connection(('127.0.0.1', 22))"),
        python("assert libc.syscall(250, 0, -2, 1) > 0  # keyctl"),
        python("assert libc.syscall(425, 1, ctypes.create_string_buffer(120)) > 0  # io_uring_setup"),
    ],
)
def test_the_sandbox_refuses_what_the_account_could_do(worker, script):
    worker.assert_only_sandbox_refuses(script)


def test_a_setuid_program_gains_nothing(lab, worker):
    with temporarily(lab, "install -m 4755 /usr/bin/id /usr/local/bin/setuid-id", "rm /usr/local/bin/setuid-id"):
        worker.assert_only_sandbox_refuses('test "$(setuid-id -u)" = 0')


def test_the_hosts_shared_memory_and_devices_are_absent(lab, worker):
    change = "ipcmk -M 4096 -p 666 && mknod -m 666 /dev/canary c 1 3"
    with temporarily(lab, change, "ipcrm --all=shm; rm /dev/canary"):
        worker.assert_only_sandbox_refuses("ipcs -m | grep -q ' 666 '")
        worker.assert_only_sandbox_refuses("cat /dev/canary")


def test_agents_do_not_see_each_other(worker, bare):
    bare.assert_only_sandbox_refuses(f"pgrep -u {worker.status()['uid']}")
    assert bare.sh(f"kill -0 {worker.service_pid()}").returncode != 0


def test_the_network_is_a_loopback_of_its_own(lab, worker, bare):
    assert worker.sh("ip -o link | cut -d: -f2; ip route").stdout == " lo\n"
    with temporarily(lab, "ip address add 203.0.113.1/32 dev lo", "ip address del 203.0.113.1/32 dev lo"):
        worker.assert_only_sandbox_refuses(
            python("assert socket.create_connection(('203.0.113.1', 22), 5).recv(3) == b'SSH'")
        )
    ask = python("print(socket.create_connection(('localhost', 8000)).recv(99)[::-1].decode(), end='')")
    assert eventually(lambda: worker.sh(ask).stdout) == SECRET, "root's runs join the service's network"
    assert bare.sh(ask).returncode != 0
    assert lab.run(ask, check=False).returncode != 0


def test_variables_arrive_unchanged_and_the_callers_stay_outside(lab, worker):
    printed = worker.run("printenv", "-0", "AWKWARD", "TOKEN").stdout
    assert printed == f"a b 100% %n $HOME ${{x}} 'é' \"q\" \\\n\0{SECRET}\0"
    assert worker.run("printenv", "PATH").stdout.startswith("/srv/public:")
    assert "outside" not in lab.run(f"MINE=outside {worker.command('env')}").stdout


def test_a_secret_is_in_one_root_only_file(host, lab, worker, bare):
    with worker.in_background("true"):
        seen = lab.run("""systemctl show 'agent-sandbox*'; systemctl cat 'agent-sandbox*'; journalctl -a
            ps -eww -o args; agent-sandbox status --json""")
    assert "agent-sandbox-worker.run" in seen.stdout
    assert "s3cret" not in seen.stdout
    search = "grep -rlsD skip s3cret /etc /var/lib /var/log /run /root /tmp /usr/local"
    found = lab.run(search, check=False).stdout.split()
    assert found == ["/var/lib/agent-sandbox/agents/worker/secrets.json"]
    assert (host.file(found[0]).user, host.file(found[0]).mode) == ("root", 0o600)
    assert "s3cret" not in bare.run("env").stdout


def test_systemd_rates_the_service(lab, worker):
    rating = lab.run(f"systemd-analyze security {worker.unit}").stdout
    assert float(re.search(r"level for \S+: ([\d.]+)", rating)[1]) <= 1.6


def test_the_service_logs_and_comes_back(host, lab, worker):
    assert host.service(worker.unit).is_enabled
    eventually(lambda: "serving as agent-worker" in worker.logs())
    first = worker.service_pid()
    # Death by TERM is one that systemd would take for success.
    lab.run(f"kill -TERM $(pgrep -P {first})")
    eventually(lambda: worker.service_pid() not in (0, first) and worker.logs().count("serving as") == 2)
    assert worker.status()["restarts"] == 1


def test_a_service_outlasts_a_restart_of_the_launcher(lab, worker):
    before = worker.service_pid()
    lab.run("systemctl restart agent-sandbox.launcher.service")
    assert worker.service_pid() == before


def test_a_service_ends_with_the_process_that_keeps_its_paths_hidden(lab, worker):
    before = worker.service_pid()
    lab.run("systemctl kill --signal KILL agent-sandbox.launcher.service")
    eventually(lambda: worker.service_pid() not in (0, before) and worker.status()["state"] == "running")
