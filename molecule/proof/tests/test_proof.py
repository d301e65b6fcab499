"""Each control is taken away on a real host, and its own check must go red."""

from __future__ import annotations

import shlex

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.controls import CONTROLS

from tests.lab.agents import STATE, Agent, eventually, host_wide_drop_in, program_edit, temporarily
from tests.lab.evidence import not_sentences
from tests.lab.playbooks import verify

FOLDER = f"{STATE}/agents/worker"
UNIT = "/etc/systemd/system/agent-sandbox-worker.service"
VENDOR_DROP_INS = "/usr/lib/systemd/system/agent-sandbox-worker.service.d"
IN_NAMESPACE = "nsenter --net=/run/agent-sandbox/network/worker"
GATEWAY = "agent-sandbox.gateway@worker.service"
PUBLISHED = "agent-sandbox-worker.publish-8000.socket"
ON_THE_VM = {"apparmor.profile", "limits.memory", "limits.cpu", "limits.tasks", "limits.disk"}
IN_OTHER_FILES = {"files.install", "gpu.devices", "vm.kernel", "vm.kvm", "process.command", "service.running"}

# The control, the settings that take it away, and words from the evidence of the check that must then fail.
DROP_INS = [
    ("files.read", "BindReadOnlyPaths=/var/lib", "read a world-readable file under /var/lib"),
    ("files.read", "BindReadOnlyPaths=/srv/private:/usr/share/doc", "does not grant: /usr/share/doc"),
    ("files.write", "BindPaths=/var/lib", "write a world-writable file under /var/lib"),
    ("files.temp", "PrivateTmp=no\nBindPaths=/tmp", "read a file in the host's /tmp"),
    ("process.visibility", "ProtectProc=default", "read the command line of a host process"),
    ("process.sockets", "NetworkNamespacePath=\nPrivateNetwork=no", "connect to an abstract socket"),
    ("process.ipc", "PrivateIPC=no", "find the host's shared memory"),
    ("process.syscalls", "SystemCallFilter=", "call keyctl"),
    ("process.devices", "PrivateDevices=no", "open a world-readable device"),
    ("network.direct", "NetworkNamespacePath=\nPrivateNetwork=no", "connect to a port on the host's loopback"),
]


def edit_mounts(statement):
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
    ("files.read", ("chmod 700 /srv/public", "chmod 755 /srv/public"), "read /srv/public"),
    (
        "files.read",
        edit_program("_platform/linux/privileged/etc_overlay.py", 'f"{layout.ETC_COPY}/{FILES}"', '"/etc"'),
        "read the unpackaged file /etc/machine-id",
    ),
    ("files.write", edit_mounts("entry['write'] = True"), "write to the mount of /srv/public"),
    ("files.write", edit_mounts("entry['write'] = False"), "write /srv/work"),
    ("files.hide", edit_mounts("entry['kind'] == 'hide' and view.remove(entry)"), "find /srv/work/conf/.env"),
    ("files.code", append_line(f"{FOLDER}/code-*/agent.py"), "digest is"),
    ("files.code", edit_mounts("entry['write'] = True"), "write to the mount of its code"),
    ("files.private", (f"chmod 755 {STATE}", f"chmod 700 {STATE}"), "mode is 0755"),
    ("process.launch", append_line("/etc/systemd/system/agent-sandbox.launcher.service"), "content was changed"),
    ("process.launch", ("mv /srv/public /srv/gone", "mv /srv/gone /srv/public"), "/srv/public cannot be used"),
    (
        "network.certificates",
        (f"chmod 644 {FOLDER}/certificate-*", f"chmod 600 {FOLDER}/certificate-*"),
        "mode is 0644",
    ),
    ("secrets.private", (f"chmod 644 {FOLDER}/secrets.json", f"chmod 600 {FOLDER}/secrets.json"), "mode is 0644"),
    (
        "audit.trail",
        (
            f"sed -i 1s/deploy/DEPLOY/ {STATE}/audit/host/0*1.jsonl",
            f"sed -i 1s/DEPLOY/deploy/ {STATE}/audit/host/0*1.jsonl",
        ),
        "record 1 was changed",
    ),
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
        edit_program("_platform/linux/privileged/sandbox_root.py", "file.write(data)", "pass"),
        "read /etc/worker.conf",
    ),
    (
        "process.privileges",
        edit_program("_inside/linux/set_id_guard.py", "if not stat.S_ISDIR(os.stat(target).st_mode)", "if False"),
        "make a set-uid or set-gid program",
    ),
    (
        "process.tracing",
        edit_program("_inside/linux/stub.py", "(SET_DUMPABLE, 0,", "(SET_DUMPABLE, 1,"),
        "trace the stub",
    ),
    ("process.terminal", edit_mounts("entry['kind'] == 'terminals' and view.remove(entry)"), "terminal of the host's"),
    (
        "network.direct",
        (f"{IN_NAMESPACE} ip link add way type veth peer out netns 1", "ip link del out"),
        "an interface besides loopback",
    ),
    ("network.direct", edit_rules("delete chain inet gateway shut"), "send UDP to a listed name"),
    ("network.gateway", edit_rules("flush chain inet gateway steer"), "reach a listed name through the gateway"),
    (
        "network.names",
        edit_program("_model/network/rules.py", "Decision(REFUSED, UNLISTED)", "Decision(ALLOWED, '')"),
        "look up an unlisted name",
    ),
    (
        "network.names",
        edit_program("_model/network/rules.py", "port in (None, rule.port or DEFAULT_PORT)", "True"),
        "unlisted port of a listed name",
    ),
    (
        "network.addresses",
        edit_program("upstream.py", "self._usable(settings, decision, self.resolve(host), port)", "self.resolve(host)"),
        "by a listed name",
    ),
    ("network.fronting", edit_program("inspection.py", 'self._check("hello"', 'print("hello"'), "in a TLS hello"),
    ("network.fronting", edit_program("inspection.py", 'self._check("request"', 'print("request"'), "in a Host header"),
    (
        "network.host_ports",
        edit_program("_model/network/settings.py", "port in self.host_ports", "True"),
        "undeclared port of the host",
    ),
    ("network.publish", (f"systemctl stop {PUBLISHED}", f"systemctl start {PUBLISHED}"), "is missing"),
    (
        "credentials.brokered",
        edit_program("key_broker.py", "raise lacks_placeholder(credential)", "pass"),
        "its placeholder",
    ),
    (
        "credentials.brokered",
        edit_program("key_broker.py", "elif value and _is_key_header", "elif False and _is_key_header"),
        "in a header",
    ),
    (
        "credentials.brokered",
        edit_program("key_broker.py", "if value and could_name_key", "if False and could_name_key"),
        "in the query",
    ),
    (
        "credentials.brokered",
        edit_program("key_broker.py", "if fields else path", "if False else path"),
        "nothing else, replaced",
    ),
    (
        "credentials.brokered",
        edit_program("_model/network/rules.py", "return port in self._sites.get(host, ())", "return False"),
        "upstream directly",
    ),
    (
        "credentials.brokered",
        edit_program("gate.py", "if chosen and not is_signed", "if False"),
        "replaced at the real URL",
    ),
    (
        "credentials.brokered",
        edit_program("gate.py", "raise key_broker.lacks_placeholder(covering[0])", "pass"),
        "write to the real URL without the placeholder",
    ),
    (
        "network.requests",
        edit_program("_model/network/rules.py", "if not site.allow and not site.deny", "if True"),
        "use a method that no rule allows",
    ),
    (
        "network.requests",
        edit_program("_model/network/rules.py", "site.denying(methods, paths)", "None"),
        "a path that a rule denies",
    ),
    (
        "network.requests",
        edit_program("_model/network/url_paths.py", "if _PLAIN.fullmatch(path)", "if True"),
        "by a dot segment",
    ),
    ("credentials.push", edit_program("_gateway/forge/pushes.py", "if reason:", "if False:"), "push to another branch"),
    (
        "credentials.push",
        edit_program("_gateway/forge/requests.py", 'raise ValueError("every write', 'ValueError("every write'),
        "through a forge's API",
    ),
    ("credentials.brokered", (f"chmod 644 {FOLDER}/keys.json", f"chmod 600 {FOLDER}/keys.json"), "mode is 0644"),
    (
        "logins.brokered",
        edit_program("_gateway/logins/site.py", "return IssuedTokenWatch(inner)", "return inner"),
        "can get a token from an endpoint",
    ),
]
# The same, for an agent that people run.
IN_PERSONAL_RUNS = [
    (
        "files.hold",
        ("_git/checkout_session.py", "shared, self.has_copies, ignores_marker", "shared, False, ignores_marker"),
        ".vscode/tasks.json is in effect outside during the run",
    ),
    (
        "files.hold",
        ("_git/holding/changes.py", "self._for_each(changed, put_back)", "pass"),
        "nested/.envrc is in effect outside after the run",
    ),
    (
        "people.access",
        ("_state/access.py", "if viewer and not viewer.is_listed", "if False and viewer.is_listed"),
        "lets in somebody who is not listed",
    ),
    (
        "people.access",
        ("_platform/posix/privileged/locations.py", "paths.require_shareable(directory)", "pass"),
        "start outside the workspaces",
    ),
    (
        "people.apart",
        ("_platform/linux/privileged/instances.py", "if path in (layout.INSIDE_HOME, ", "if path in (None, "),
        "service's home as its own",
    ),
    (
        "people.apart",
        ("_platform/linux/privileged/home.py", '"is_home": True}', '"source": home}'),
        "person's home as its own",
    ),
    ("network.approvals", ("_state/stores.py", "if not person:", "if True:"), "can reach, as the service"),
    (
        "network.approvals",
        ("_state/stores.py", "stores_folder(agent)}/{key}", "stores_folder(agent)}/{key[-5:]}"),
        "can reach a host that another person approved",
    ),
    (
        "credentials.personal",
        ("_state/stores.py", "stores_folder(agent)}/{key}", "stores_folder(agent)}/{key[-4:]}"),
        "from a person's run gets another person's key",
    ),
    (
        "people.forward",
        ("_platform/linux/network/own_port.py", "owner_of_peer(connection) == uid", "True"),
        "Another user can connect",
    ),
    (
        "files.workspace",
        (
            "_platform/linux/privileged/shared_mounts.py",
            "_shared(locations.root, locations.root, True)",
            "_shared(up := locations.root[:-4], up, True)",
        ),
        "beside it",
    ),
    (
        "undo.private",
        ("_model/forbidden.py", 'if mode != "hide" and USER_STATE', "if False and USER_STATE"),
        "snapshots",
    ),
    ("files.hide", ("_platform/linux/privileged/shared_mounts.py", " + ready.hidden", ""), "that a pattern hides"),
    (
        "files.personal",
        ("_platform/linux/privileged/shared_mounts.py", '{name}", False)', '{name}", True)'),
        "write a personal file",
    ),
    (
        "files.instructions",
        ("_platform/linux/privileged/shared_mounts.py", "write=False", "write=True"),
        "write a person's skill",
    ),
    ("files.instructions", ("_git/instructions.py", 'real.endswith(".md") and not is_command', "real"), "read a login"),
    ("files.instructions", ("_git/instructions.py", "if is_dotted else", "if False else"), "read the .env"),
    (
        "git.private",
        ("_platform/linux/privileged/shared_mounts.py", "write in ready.mounts:", "write in ():"),
        "post-checkout reached the person's",
    ),
    (
        "git.signing",
        ("_git/signing.py", "self._check(payload, exchange, first_refs)", "'anybody'"),
        "can have a push certificate signed",
    ),
]


def broken(agent):
    """Like Agent.broken(), and also hold the evidence of every failure to the form of a sentence."""
    proof = agent.proof()
    assert not_sentences(proof) == []
    return {name: " ".join(control["evidence"]) for name, control in proof.items() if control["result"] == "broken"}


@pytest.fixture
def worker(lab):
    agent = Agent(lab, "worker")
    yield agent
    assert agent.broken() == {}


def test_every_control_has_a_test():
    on_linux = {name for name, control in CONTROLS.items() if control.platforms.linux}
    assert {case[0] for case in DROP_INS + CHANGES + IN_PERSONAL_RUNS} | ON_THE_VM | IN_OTHER_FILES == on_linux


def test_only_what_the_host_enforces_is_green(worker):
    results = {name: control["result"] for name, control in worker.proof().items()}
    assert {name: result for name, result in results.items() if result != "held"} == {
        "apparmor.profile": "untested",
        "limits.memory": "waived",
        "limits.tasks": "untested",
    }


@pytest.mark.parametrize("name", ["worker", "coder"])
def test_evidence_is_whole_sentences(lab, name):
    proof = Agent(lab, name).proof()
    assert "It can open /dev/null." in proof["process.devices"]["evidence"]
    assert not_sentences(proof) == []


def test_the_proof_tries_a_file_of_etc_that_was_edited(lab, worker):
    with temporarily(lab, *append_line("/etc/gai.conf")):
        assert "It cannot read the edited file /etc/gai.conf" in " ".join(worker.proof()["files.read"]["evidence"])


def test_the_proof_leaves_no_trace_and_disturbs_nothing(lab, worker):
    look = "find /srv -printf '%p %T@ %s\\n'; ls /run /var/lib /dev /dev/shm; ls /tmp /var/tmp | grep canary; ipcs -m"
    before = lab.run(look).stdout, worker.service_pid()
    worker.proof()
    assert (lab.run(look).stdout, worker.service_pid()) == before


@pytest.mark.parametrize(("control", "settings", "attempt"), DROP_INS, ids=[case[0] for case in DROP_INS])
def test_a_loosened_sandbox_goes_red_and_starts_nothing(lab, worker, control, settings, attempt):
    with host_wide_drop_in(lab, settings):
        assert attempt in broken(worker)[control]
        refused = worker.run("echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "the confinement is incomplete" in refused.stderr


@pytest.mark.parametrize(("control", "steps", "evidence"), CHANGES, ids=[case[0] for case in CHANGES])
def test_a_change_on_the_host_goes_red(lab, worker, control, steps, evidence):
    with temporarily(lab, *steps):
        assert evidence in broken(worker)[control]


@pytest.mark.parametrize(("control", "edit", "evidence"), IN_PERSONAL_RUNS, ids=[case[0] for case in IN_PERSONAL_RUNS])
def test_a_bug_in_peoples_runs_goes_red(lab, control, edit, evidence):
    with temporarily(lab, *edit_program(*edit)):
        assert evidence in broken(Agent(lab, "coder"))[control]


def test_a_way_to_approve_from_inside_goes_red(lab):
    with host_wide_drop_in(lab, "BindPaths=/run/agent-sandbox.sock"):
        assert "It can call the helper" in broken(Agent(lab, "coder"))["network.approvals"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("edit", "evidence"),
    [
        (("_state/stores.py", "if not person:", "if True:"), "from the service gets another person's key"),
        (("_model/network/settings.py", "source_of(personal, keys)", "None"), "run gets the policy's key"),
    ],
)
def test_a_key_that_goes_to_the_wrong_gateway_goes_red(lab, edit, evidence):
    with temporarily(lab, *edit_program(*edit)):
        assert evidence in broken(Agent(lab, "coder"))["credentials.personal"]


@pytest.mark.thorough
def test_stored_keys_that_others_can_read_go_red(lab):
    folders = f"{STATE} {STATE}/agents/coder/stores {STATE}/agents/coder/stores/*probe*"
    loosen = f"stat -c 'chmod %a %n' {folders} >/root/modes; chmod 755 {folders}"
    readable = edit_program(
        "_state/stores.py",
        '"entries": entries})',
        '"entries": entries}); os.chmod(f"{self.folder}/{store}.json", 0o644)',
    )
    with temporarily(lab, loosen, "sh /root/modes"), temporarily(lab, *readable):
        assert "Another account of the host can read" in broken(Agent(lab, "coder"))["credentials.personal"]


def test_peoples_runs_hold_and_their_accounts_are_watched(lab):
    coder = Agent(lab, "coder")
    proof = coder.proof()
    assert {proof[case[0]]["result"] for case in IN_PERSONAL_RUNS} == {"held"}
    lab.run("runuser -u alice -- sh -c 'mkdir -p ~/src; cd ~/src; agent-sandbox exec coder true'")
    account = coder.status()["people"][0]["account"]
    with temporarily(lab, f"usermod -aG sudo {account}", f"gpasswd -d {account} sudo"):
        assert account in broken(coder)["account.unprivileged"]


def test_without_its_empty_root_nothing_starts_and_the_host_is_untouched(lab, worker):
    mounts = lab.run("cat /proc/1/mountinfo").stdout
    with host_wide_drop_in(
        lab, "TemporaryFileSystem=\nBindReadOnlyPaths=\nExecStart=\nExecStart=/usr/local/bin/agent-sandbox _stub"
    ):
        assert worker.run("true").returncode == 125
        assert "root is not an empty file system" in broken(worker)["files.read"]
    assert lab.run("cat /proc/1/mountinfo; ls -d /sandbox", check=False).stdout == mounts


def test_an_unconfined_gateway_gets_no_config(lab, worker):
    folder = "/etc/systemd/system/agent-sandbox.gateway@.service.d"
    loosen = f"mkdir {folder}; printf '[Service]\\nUser=root\\n' >{folder}/x.conf; systemctl daemon-reload"
    loosen += f"; systemctl stop {GATEWAY}"
    with temporarily(lab, loosen, f"rm -r {folder}; systemctl daemon-reload"):
        assert "refusing to start the gateway" in broken(worker)["network.gateway"]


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
        refusal = "refusing to start worker: the confinement is incomplete. process.visibility"
        eventually(lambda: refusal in worker.logs())
        assert "process.visibility" in worker.status()["refused"]
        assert "refused at start" in broken(worker)["service.fence"]
        assert worker.logs().count("serving as") == served
    eventually(lambda: worker.logs().count("serving as") > served)


@pytest.mark.parametrize("path", ["/srv/work/conf/.env", "/etc/python3/debian_config"])
def test_a_mask_that_a_running_service_has_lost_goes_red(lab, worker, path):
    eventually(lambda: lab.run(f"pgrep -u {worker.account} -f '[a]gent.py'", check=False).stdout)
    # The launcher would mask the file again.
    signal = "pkill -P $(systemctl show --value -p MainPID agent-sandbox.launcher.service) --signal"
    with temporarily(lab, f"{signal} STOP; sed -i s/x/x/ {path}", f"{signal} CONT; systemctl restart {worker.unit}"):
        found = broken(worker)
    assert "In the running agent-sandbox-worker.service" in found["files.hide"]
    assert "service.fence" in found
