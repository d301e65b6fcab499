"""The preflight, and hosts that are made to look like other systems in one respect."""

from __future__ import annotations

import json
import subprocess

import pytest

from tests.lab.company_images import COMPANY_IMAGES
from tests.lab.conda import conda_prefix
from tests.lab.playbooks import CONNECTION, ansible_playbook, deploy, run_playbook, verify

PREFLIGHT = "aiagent.sandbox.preflight"
FEDORAS_BUNDLE = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"


def test_it_sums_up_a_fleet_and_leaves_nothing(fresh, snapshot, tmp_path):
    here = {**CONNECTION, "ansible_host": fresh.name}
    hosts = {
        "good": here,
        "no-python": {**here, "ansible_python_interpreter": "/usr/bin/nonesuch"},
        "not-root": {**here, "ansible_user": "admin", "ansible_become": False},
        "away": {**here, "ansible_ssh_executable": str(tmp_path / "ssh")},
    }
    (tmp_path / "ssh").write_text("#!/bin/sh\necho no route >&2; exit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    (tmp_path / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts}}))
    temporary = "find /tmp /var/tmp /root /run -xdev -iname '*sandbox*' -o -name 'ansible[-_]*'"
    before = snapshot(), fresh.run(temporary).stdout
    outcome = ansible_playbook("-i", tmp_path / "hosts.json", PREFLIGHT, ANSIBLE_SHOW_CUSTOM_STATS="1")
    assert (snapshot(), fresh.run(temporary).stdout) == before
    assert not outcome.changed
    for expected in (
        "good ready Debian GNU/Linux 12 (bookworm) native chroot",
        "no-python blocked - - - python-missing",
        "This needs root",
        "memory-limit: good",
        "4 hosts: 1 blocked, 1 failed, 1 unreachable, 1 ready.",
        '"sandbox_preflight_passed": false',
        '"status": "unreachable"',
    ):
        assert expected in outcome.text, outcome.output


@pytest.mark.thorough
def test_a_deploy_is_refused_in_the_same_words_before_any_change(fresh, snapshot):
    fresh.run("mv /usr/bin/apt-get /usr/sbin/nft /opt/")
    words, before = "host has no nft, and no apt-get, dnf or zypper to install it with.", snapshot()
    assert words in run_playbook(PREFLIGHT, fresh.name, {"sandbox_preflight_strict": True}, succeeds=False).text
    assert words in deploy(fresh.name, {"worker": {}}, succeeds=False).text
    assert snapshot() == before


@pytest.mark.thorough
def test_with_rhels_os_release_a_vm_and_a_suite_are_refused_before_any_change(fresh, snapshot):
    fresh.run("""rm -f /etc/os-release /usr/bin/mmdebstrap; echo 'ID="rhel"' >/etc/os-release""")
    before = snapshot()
    agent = {"isolation": "vm", "image": {"suite": "bookworm"}}
    text = deploy(fresh.name, {"worker": agent}, succeeds=False).text
    assert "worker.isolation: vm cannot work here" in text
    assert "worker.image.suite: this cannot work here" in text
    assert snapshot() == before


@pytest.mark.thorough
def test_the_ca_bundle_is_found_where_fedora_44_has_it(fresh, worker):
    fresh.run(f"mkdir -p $(dirname {FEDORAS_BUNDLE}); mv /etc/ssl/certs/ca-certificates.crt {FEDORAS_BUNDLE}")
    deploy(fresh.name, {"worker": {"network": {"allow": ["GET https://api.example/*"]}}})
    assert worker.sh("echo $SSL_CERT_FILE", check=True).stdout == f"{FEDORAS_BUNDLE}\n"
    count = f"grep -c BEGIN {FEDORAS_BUNDLE}"
    assert int(worker.sh(count, check=True).stdout) > int(fresh.run(count).stdout)


def copy_to(host, folder, source, names):
    with subprocess.Popen(f"tar -c {names}", shell=True, cwd=source, stdout=subprocess.PIPE) as tar:
        subprocess.run([*host.ssh(), f"mkdir -p {folder} && tar -C {folder} -x"], stdin=tar.stdout, check=True)


@pytest.mark.thorough
def test_a_python_without_pidfds_is_refused_before_anything_changes(fresh):
    copy_to(fresh, "/opt/other", conda_prefix("python=3.12"), ".")
    text = deploy(fresh.name, {"worker": {}}, succeeds=False, ansible_python_interpreter="/opt/other/bin/python3").text
    assert "/opt/other/bin/python3 was built without os.pidfd_open" in text
    fresh.run("test ! -e /usr/local/bin/agent-sandbox")


@pytest.mark.thorough
def test_the_bytecode_is_for_the_programs_python_and_not_for_ansibles(fresh, worker):
    libraries = " ".join(f"usr/lib/*/lib{name}" for name in ("crypto.so.1.1", "ssl.so.1.1", "ffi.so.7", "mpdec.so.3"))
    python = f"usr/bin/python3.9 usr/lib/python3.9 etc/python3.9 {libraries}"
    copy_to(fresh, "/", COMPANY_IMAGES["oldest"].ensure() / "root", python)
    other = {"ansible_python_interpreter": "/usr/bin/python3.9"}
    origin = (
        "python3 -ISc \"import sys; sys.path.insert(0, '/usr/local/bin/agent-sandbox'); "
        'import agent_sandbox; print(agent_sandbox.__file__)"'
    )
    deploy(fresh.name, {"worker": {}}, **other)
    assert fresh.run(origin).stdout.endswith(".pyc\n")
    assert not deploy(fresh.name, {"worker": {}}, **other).changed

    # As after an upgrade of the system. Agents still start, and the next deploy makes that quick again.
    fresh.run("ln -sf python3.9 /usr/bin/python3")
    assert fresh.run(origin).stdout.endswith(".py\n")
    assert worker.sh("python3 -V", check=True).stdout.startswith("Python 3.9")
    verify(fresh.name)
    assert deploy(fresh.name, {"worker": {}}, "--check").changed
