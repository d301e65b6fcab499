"""Each control is taken away on a real host, and its own check must go red."""

from __future__ import annotations

import shlex

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.controls import CONTROLS

from tests.lab.agents import STATE, Agent, eventually, host_wide_drop_in, program_edit, temporarily
from tests.lab.playbooks import verify

FOLDER = f"{STATE}/agents/worker"
UNIT = "/etc/systemd/system/agent-sandbox-worker.service"
VENDOR_DROP_INS = "/usr/lib/systemd/system/agent-sandbox-worker.service.d"
IN_NAMESPACE = "nsenter --net=/run/agent-sandbox/network/worker"
GATEWAY = "agent-sandbox.gateway@worker.service"
PUBLISHED = "agent-sandbox-worker.publish-8000.socket"
ON_THE_VM = {"apparmor.profile", "limits.memory", "limits.cpu", "limits.tasks", "limits.disk"}
IN_OTHER_FILES = {"gpu.devices", "vm.kernel", "vm.kvm", "process.command", "service.running"}

# The control, the settings that take it away, and the attempt that must then get through.
DROP_INS = [
    ("files.read", "BindReadOnlyPaths=/var/lib", "read a world-readable file under /var/lib, which must be refused"),
    ("files.read", "BindReadOnlyPaths=/srv/private:/usr/share/doc", "does not grant: /usr/share/doc"),
    ("files.write", "BindPaths=/var/lib", "write a world-writable file under /var/lib, which must be refused"),
    ("files.temp", "PrivateTmp=no\nBindPaths=/tmp", "read a file in the host's /tmp, which must be refused"),
    ("process.privileges", "RestrictSUIDSGID=no", "make a set-uid file, which must be refused"),
    ("process.visibility", "ProtectProc=default", "read the command line of a host process, which must be refused"),
    (
        "process.sockets",
        "NetworkNamespacePath=\nPrivateNetwork=no",
        "connect to an abstract socket, which must be refused",
    ),
    ("process.ipc", "PrivateIPC=no", "find the host's shared memory, which must be refused"),
    ("process.syscalls", "SystemCallFilter=", "call keyctl, which must be refused"),
    ("process.devices", "PrivateDevices=no", "open a world-readable device, which must be refused"),
    (
        "network.direct",
        "NetworkNamespacePath=\nPrivateNetwork=no",
        "connect to a port on the host's loopback, which must be refused",
    ),
]


def edit_view(statement):
    code = f"""import json
record = json.load(open('{FOLDER}/manifest.json'))
del record['checksum']
for entry in list(view := record['current']['launch']['view']): {statement}
json.dump(record, open('{FOLDER}/manifest.json', 'w'))"""
    return (
        f"cp -p {FOLDER}/manifest.json /tmp/manifest; python3 -c {shlex.quote(code)}",
        f"cp -p /tmp/manifest {FOLDER}/manifest.json",
    )


def edit_program(file, old, new):
    return tuple(
        f"{script} && systemctl stop {GATEWAY}"
        for script in program_edit(file if "/" in file else f"_gateway/{file}", old, new)
    )


def edit_rules(command):
    nft = f"{IN_NAMESPACE} nft"
    return f"{nft} list ruleset >/tmp/rules; {nft} {command}", f"{nft} delete table inet gateway; {nft} -f /tmp/rules"


def append_line(path):
    return f"cp -p {path} /tmp/saved; echo '# edited' >>{path}", f"cp -p /tmp/saved {path}"


# The control, how to take it away and give it back, and the evidence.
CHANGES = [
    ("account.unprivileged", ("usermod -aG sudo agent-worker", "gpasswd -d agent-worker sudo"), "sudo"),
    (
        "account.unprivileged",
        ("usermod -s /bin/sh agent-worker", "usermod -s /usr/sbin/nologin agent-worker"),
        "shell is /bin/sh",
    ),
    ("files.read", ("chmod 700 /srv/public", "chmod 755 /srv/public"), "read /srv/public, which must work"),
    ("files.write", edit_view("entry['write'] = True"), "write to the mount of /srv/public, which must be refused"),
    ("files.write", edit_view("entry['write'] = False"), "write /srv/work, which must work"),
    (
        "files.hide",
        edit_view("entry['kind'] == 'hide' and view.remove(entry)"),
        "find /srv/work/conf/.env, which must be refused",
    ),
    ("files.code", append_line(f"{FOLDER}/code-*/agent.py"), "digest is"),
    ("files.code", edit_view("entry['write'] = True"), "write to the mount of its code, which must be refused"),
    ("files.private", (f"chmod 755 {STATE}", f"chmod 700 {STATE}"), "mode is 0755"),
    ("process.launch", append_line("/etc/systemd/system/agent-sandbox.launcher@.service"), "content was changed"),
    ("process.launch", ("mv /srv/public /srv/gone", "mv /srv/gone /srv/public"), "/srv/public cannot be used"),
    ("secrets.private", (f"chmod 644 {FOLDER}/secrets.json", f"chmod 600 {FOLDER}/secrets.json"), "mode is 0644"),
    ("service.fence", append_line(UNIT), "content was changed"),
    (
        "service.fence",
        (f"mkdir {VENDOR_DROP_INS}; touch {VENDOR_DROP_INS}/x.conf", f"rm -r {VENDOR_DROP_INS}"),
        "x.conf",
    ),
    (
        "proof.schedule",
        ("systemctl stop agent-sandbox.verify.timer", "systemctl start agent-sandbox.verify.timer"),
        "is missing",
    ),
    (
        "files.write",
        ("mv /srv/work /srv/old; cp -a /srv/old /srv/work", "rm -r /srv/work; mv /srv/old /srv/work"),
        "the one that the host has now",
    ),
    (
        "files.config",
        edit_program("_platform/linux/privileged/sandbox_root.py", "file.write(content", "file.write(''"),
        "read /etc/worker.conf, which must work",
    ),
    (
        "process.terminal",
        edit_view("entry['kind'] == 'terminals' and view.remove(entry)"),
        "terminal of the host's, which must be refused",
    ),
    (
        "network.direct",
        (f"{IN_NAMESPACE} ip link add way type veth peer out netns 1", "ip link del out"),
        "no interface but loopback",
    ),
    (
        "network.direct",
        edit_rules("delete chain inet gateway shut"),
        "send UDP to a listed name, which must be refused",
    ),
    (
        "network.gateway",
        edit_rules("flush chain inet gateway steer"),
        "reach a listed name through the gateway, which must work",
    ),
    (
        "network.names",
        edit_program("rules.py", "Decision(REFUSED, UNLISTED)", "Decision(ALLOWED, '')"),
        "look up an unlisted name, which must be refused",
    ),
    (
        "network.names",
        edit_program("rules.py", "port in (None, rule.port or DEFAULT_PORT)", "True"),
        "unlisted port of a listed name, which must be refused",
    ),
    (
        "network.addresses",
        edit_program("upstream.py", "self._usable(settings, decision, found, port)", "found"),
        "by a listed name, which must be refused",
    ),
    (
        "network.fronting",
        edit_program("inspection.py", 'self._check("hello"', 'print("hello"'),
        "in a TLS hello, which must be refused",
    ),
    (
        "network.fronting",
        edit_program("inspection.py", 'self._check("request"', 'print("request"'),
        "in a Host header, which must be refused",
    ),
    (
        "network.host_ports",
        edit_program("settings.py", "port in self.host_ports", "True"),
        "undeclared port of the host, which must be refused",
    ),
    ("network.publish", (f"systemctl stop {PUBLISHED}", f"systemctl start {PUBLISHED}"), "is missing"),
    (
        "credentials.brokered",
        edit_program("broker.py", "raise Refusal(reason, kind", "Refusal(reason, kind"),
        "its placeholder, which must be refused",
    ),
    (
        "credentials.brokered",
        edit_program("broker.py", "elif value and _is_key_header", "elif False and _is_key_header"),
        "in a header, which must be refused",
    ),
    (
        "credentials.brokered",
        edit_program("broker.py", "if value and could_name_key", "if False and could_name_key"),
        "in the query, which must be refused",
    ),
    (
        "credentials.brokered",
        edit_program("broker.py", "if fields else path", "if False else path"),
        "nothing else, replaced, which must work",
    ),
    (
        "credentials.brokered",
        edit_program("rules.py", "if host in self._upstreams", "if False"),
        "upstream directly, which must be refused",
    ),
    ("credentials.brokered", (f"chmod 644 {FOLDER}/keys.json", f"chmod 600 {FOLDER}/keys.json"), "mode is 0644"),
]
# The same, for an agent that people run.
PEOPLES = [
    (
        "people.access",
        ("_state/access.py", "if viewer and not viewer.is_listed", "if False and viewer.is_listed"),
        "lets in somebody who is not listed",
    ),
    (
        "people.access",
        ("_platform/posix/privileged/locations.py", "places.require_shareable(directory)", "pass"),
        "start outside the workspaces",
    ),
    (
        "people.apart",
        ("_platform/linux/privileged/instances.py", "if path in (layout.INSIDE_HOME, ", "if path in (None, "),
        "service's home as its own, which must be refused",
    ),
    (
        "files.workspace",
        (
            "_platform/linux/privileged/shared_mounts.py",
            "yield _lent(root, root, True)",
            "yield _lent(up := root[:-4], up, True)",
        ),
        "beside it, which must be refused",
    ),
    (
        "files.hide",
        ("_platform/linux/privileged/shared_mounts.py", " + opening.hidden", ""),
        "that a pattern hides, which must be refused",
    ),
    (
        "files.personal",
        ("_platform/linux/privileged/shared_mounts.py", '{name}", False)', '{name}", True)'),
        "write a personal file, which must be refused",
    ),
    (
        "git.private",
        ("_platform/linux/privileged/shared_mounts.py", "write in mounts:", "write in ():"),
        "post-checkout reached the person's",
    ),
]


@pytest.fixture
def worker(lab):
    agent = Agent(lab, "worker")
    yield agent
    assert agent.broken() == {}


def test_every_control_has_a_test():
    on_linux = {name for name, control in CONTROLS.items() if control.platforms.linux}
    assert {case[0] for case in DROP_INS + CHANGES + PEOPLES} | ON_THE_VM | IN_OTHER_FILES == on_linux


def test_only_what_the_host_enforces_is_green(worker):
    results = {name: control["result"] for name, control in worker.proof().items()}
    assert {name: result for name, result in results.items() if result != "held"} == {
        "apparmor.profile": "untested",
        "limits.memory": "waived",
        "limits.tasks": "untested",
    }


def test_the_proof_leaves_no_trace_and_disturbs_nothing(lab, worker):
    look = "find /srv -printf '%p %T@ %s\\n'; ls /run /var/lib /dev /dev/shm; ls /tmp /var/tmp | grep canary; ipcs -m"
    before = lab.run(look).stdout, worker.service_pid()
    worker.proof()
    assert (lab.run(look).stdout, worker.service_pid()) == before


@pytest.mark.parametrize(("control", "settings", "attempt"), DROP_INS, ids=[case[0] for case in DROP_INS])
def test_a_loosened_fence_goes_red_and_starts_nothing(lab, worker, control, settings, attempt):
    with host_wide_drop_in(lab, settings):
        assert attempt in worker.broken()[control]
        refused = worker.run("echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "the confinement is incomplete" in refused.stderr


@pytest.mark.parametrize(("control", "steps", "evidence"), CHANGES, ids=[case[0] for case in CHANGES])
def test_a_change_on_the_host_goes_red(lab, worker, control, steps, evidence):
    with temporarily(lab, *steps):
        assert evidence in worker.broken()[control]


@pytest.mark.parametrize(("control", "edit", "evidence"), PEOPLES, ids=[case[0] for case in PEOPLES])
def test_a_fault_in_peoples_runs_goes_red(lab, control, edit, evidence):
    with temporarily(lab, *edit_program(*edit)):
        assert evidence in Agent(lab, "coder").broken()[control]


def test_peoples_runs_hold_and_their_accounts_are_watched(lab):
    coder = Agent(lab, "coder")
    proof = coder.proof()
    assert {proof[case[0]]["result"] for case in PEOPLES} == {"held"}
    lab.run("runuser -u alice -- sh -c 'mkdir -p ~/src; cd ~/src; agent-sandbox exec coder true'")
    account = coder.status()["people"][0]["account"]
    with temporarily(lab, f"usermod -aG sudo {account}", f"gpasswd -d {account} sudo"):
        assert account in coder.broken()["account.unprivileged"]


def test_without_its_empty_root_nothing_starts_and_the_host_is_untouched(lab, worker):
    mounts = lab.run("cat /proc/1/mountinfo").stdout
    with host_wide_drop_in(
        lab, "TemporaryFileSystem=\nBindReadOnlyPaths=\nExecStart=\nExecStart=/usr/local/bin/agent-sandbox _stub"
    ):
        assert worker.run("true").returncode == 125
        assert "its root is an empty file system" in worker.broken()["files.read"]
    assert lab.run("cat /proc/1/mountinfo; ls -d /sandbox", check=False).stdout == mounts


def test_a_gateway_outside_its_fence_gets_no_orders(lab, worker):
    folder = "/etc/systemd/system/agent-sandbox.gateway@.service.d"
    loosen = f"mkdir {folder}; printf '[Service]\\nUser=root\\n' >{folder}/x.conf; systemctl daemon-reload; systemctl stop {GATEWAY}"
    with temporarily(lab, loosen, f"rm -r {folder}; systemctl daemon-reload"):
        assert "refusing to start the gateway" in worker.broken()["network.gateway"]


def test_the_playbook_fails_on_a_broken_control(lab, worker):
    assert "worker: passed" in verify(lab.name).text
    with host_wide_drop_in(lab, "PrivateIPC=no"):
        assert "process.ipc is broken" in verify(lab.name, succeeds=False).text, (
            "a waiver excuses only what the host cannot enforce"
        )


@pytest.mark.parametrize(
    ("change", "undo", "cause"),
    [
        ("mv /srv/public /srv/gone", "mv /srv/gone /srv/public", "/srv/public cannot be used: No such file"),
        (
            "mv /srv/public /srv/gone; ln -s /etc /srv/public",
            "rm /srv/public; mv /srv/gone /srv/public",
            "has become a link",
        ),
        ("chown admin /srv/work", "chown alice /srv/work", "has changed its owner"),
        (
            "mv /srv/work/conf/.env /srv/gone",
            "mv /srv/gone /srv/work/conf/.env",
            "/srv/work/conf/.env cannot be hidden",
        ),
        ("usermod -aG sudo agent-worker", "gpasswd -d agent-worker sudo", "account.unprivileged"),
        (f"mv {FOLDER}/secrets.json {FOLDER}/gone", f"mv {FOLDER}/gone {FOLDER}/secrets.json", "TOKEN are missing"),
        (
            "umount -l /run/agent-sandbox/network/worker",
            "systemctl restart agent-sandbox.network@worker",
            "Failed at step NETWORK",
        ),
    ],
)
def test_a_launch_without_its_prerequisite_is_refused_with_the_cause(lab, worker, change, undo, cause):
    with temporarily(lab, change, undo):
        refused = worker.run("echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert cause in refused.stderr


def test_a_refused_service_says_why_and_starts_once_it_can(lab, worker):
    served = worker.logs().count("serving as")
    with host_wide_drop_in(lab, "ProtectProc=default"):
        lab.run(f"systemctl restart {worker.unit}")
        eventually(
            lambda: "refusing to start worker: the confinement is incomplete. process.visibility" in worker.logs()
        )
        assert "process.visibility" in worker.status()["refused"]
        assert "refused at start" in worker.broken()["service.fence"]
        assert worker.logs().count("serving as") == served
    eventually(lambda: worker.logs().count("serving as") > served)


@pytest.mark.parametrize("path", ["/srv/work/conf/.env", "/etc/python3/debian_config"])
def test_a_cover_that_fell_off_a_running_service_goes_red(lab, worker, path):
    eventually(lambda: lab.run(f"pgrep -u {worker.account} -f '[a]gent.py'", check=False).stdout)
    # The launcher would cover the file again.
    signal = "systemctl kill 'agent-sandbox.launcher@*.service' --signal"
    with temporarily(lab, f"{signal} STOP; sed -i s/x/x/ {path}", f"{signal} CONT; systemctl restart {worker.unit}"):
        broken = worker.broken()
    assert "In the running agent-sandbox-worker.service" in broken["files.hide"]
    assert "service.fence" in broken
