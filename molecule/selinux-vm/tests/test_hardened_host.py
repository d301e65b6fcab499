"""SELinux enforcing with the reference policy, fapolicyd, and the sysctl that a STIG sets."""

from __future__ import annotations

import contextlib

import pytest

from tests.lab.agents import PROGRAM, STATE, Agent, eventually, temporarily
from tests.lab.people import Person
from tests.lab.playbooks import run_playbook

SETTINGS, TRUST_FILE = "/etc/fapolicyd/fapolicyd.conf", "/etc/fapolicyd/trust.d/agent-sandbox"
# Debian turns on no rules. These make up fapolicyd's policy "known-libs".
RULES = "10-* 20-* 30-* 40-* 41-* 42-* 70-* 72-* 90-* 95-*"
# Debian's own backend hashes every file at each reload, which takes minutes here. fapolicyd goes by the path alone.
TRUST_PACKAGES = (
    f"find /usr/bin /usr/sbin /usr/lib /usr/libexec -type f ! -path '* *' -printf '%p %s {'0' * 64}\\n' "
    ">/etc/fapolicyd/trust.d/packages"
)
RUN_A_COPY = "cp /usr/bin/true ~/untrusted && ~/untrusted"


@pytest.fixture
def alice(lab):
    return Person(lab, "alice")


@contextlib.contextmanager
def fapolicyd(lab, watches_sandboxes):
    start = f"""set -e; mkdir -p /etc/fapolicyd/rules.d; cd /usr/share/fapolicyd/sample-rules
        cp {RULES} /etc/fapolicyd/rules.d; sed -i 's/^trust = .*/trust = file/' {SETTINGS}
        {TRUST_PACKAGES}
        sed -i 's/^allow_filesystem_mark = .*/allow_filesystem_mark = {watches_sandboxes:d}/' {SETTINGS}
        systemctl start fapolicyd"""
    with temporarily(lab, start, "systemctl stop fapolicyd"):
        eventually(lambda: Person(lab, "alice").bare(RUN_A_COPY, check=False).returncode, seconds=900)
        yield


def test_the_evidence_has_the_state_of_selinux(lab):
    controls = {control["id"]: control for control in Agent(lab, "coder").status()["proof"]["controls"]}
    evidence = controls["process.launch"]["evidence"]
    assert "SELinux is enforcing, and the sandbox starts in the domain initrc_t." in evidence
    assert "SELinux module agent_sandbox is as deployed." in evidence


def test_files_have_the_labels_that_the_policy_gives_them(lab, alice):
    alice.confined("mkdir -p made && echo x >made/file")
    paths = f"{PROGRAM}* /etc/systemd/system /etc/passwd /etc/shadow {STATE}/agents ~alice/src ~alice/.agent-sandbox"
    assert lab.run(f"restorecon -nvR {paths}").stdout == ""


def test_a_host_without_user_namespaces_is_refused_with_the_cause(lab, request):
    setting, inventory = "/proc/sys/user/max_user_namespaces", request.path.parents[1] / "inventory"
    with temporarily(lab, f"cat {setting} >/root/limit; echo 0 >{setting}", f"cat /root/limit >{setting}"):
        assert lab.run("unshare -U true", check=False).returncode != 0
        outcome = run_playbook("aiagent.sandbox.deploy", lab.name, {}, "-i", inventory, succeeds=False)
        refused = Agent(lab, "coder").run("echo", "ran")
    assert "user.max_user_namespaces is 0" in outcome.text
    assert not outcome.changed
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "user.max_user_namespaces" in refused.stderr


def test_people_can_run_the_program_only_while_fapolicyd_trusts_it(lab, alice):
    with fapolicyd(lab, watches_sandboxes=False):
        # As the finding fapolicyd-mounts says.
        assert alice.confined(f"{RUN_A_COPY} && echo ran").stdout == "ran\n"
        update = "fapolicyd-cli --update"
        with temporarily(lab, f"mv {TRUST_FILE} /root; {update}", f"mv /root/agent-sandbox {TRUST_FILE}; {update}"):
            eventually(lambda: "not permitted" in alice.bare("agent-sandbox list", check=False).stderr, seconds=900)


def test_agents_are_proved_and_run_where_fapolicyd_watches_them(lab, alice):
    with fapolicyd(lab, watches_sandboxes=True):
        assert Agent(lab, "coder").broken() == {}
        refused = alice.confined(f"cat README; {RUN_A_COPY}", check=False)
    assert refused.stdout == "work of alice\n"
    assert "not permitted" in refused.stderr
