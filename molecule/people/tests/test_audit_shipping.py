"""Debian's rsyslog, set up as docs/audit.md shows, delivers the trail to another rsyslog in the mock internet."""

from __future__ import annotations

import contextlib
import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.lab.agents import eventually
from tests.lab.git_tools import install_debian_packages
from tests.lab.ocsf import violations
from tests.lab.system import call

pytestmark = pytest.mark.thorough

MANUAL = Path(__file__).parents[3] / "docs" / "audit.md"
PACKAGES = ("rsyslog", "rsyslog-relp", "librelp0", "libestr0", "libfastjson4", "liblognorm5")
RECEIVER = """
global(maxMessageSize="256k")
module(load="imrelp")
template(name="event" type="string" string="%msg%\\n")
input(type="imrelp" port="2514" maxDataSize="256k" tls="on" tls.caCert="{folder}/agents.pem"
      tls.myCert="{folder}/siem.pem" tls.myPrivKey="{folder}/siem.key"
      tls.authMode="name" tls.permittedPeer="agents.example")
if $inputname == "imrelp" then action(type="omfile" file="{folder}/received" template="event")
"""


@pytest.fixture
def shipper(lab, tmp_path):
    files = dict(re.findall(r"```\w*\n# (/etc/\S+)\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    assert len(files) == 3
    for name in ("siem", "agents"):
        call(
            "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}.example",
            "-keyout", tmp_path / f"{name}.key", "-out", tmp_path / f"{name}.pem",
        )  # fmt: skip
    for path, source in (("ca.pem", "siem.pem"), ("host.pem", "agents.pem"), ("host.key", "agents.key")):
        files[f"/etc/rsyslog.d/tls/{path}"] = (tmp_path / source).read_text()
    install_debian_packages(lab, *PACKAGES)
    for path, text in files.items():
        lab.run(f"mkdir -p {Path(path).parent} && cat >{path}", input=text)
    try:
        lab.run("systemctl daemon-reload && systemctl enable --now rsyslog ship-agent-audit.timer")
        yield
    finally:
        lab.run("systemctl disable --now ship-agent-audit.timer rsyslog; systemctl stop syslog.socket rsyslog")
        lab.run(f"rm -rf {' '.join(files)} /var/lib/ship-agent-audit /var/log/agent-audit.jsonl /var/spool/rsyslog/*")


@pytest.fixture
def receiver(lab, tmp_path):
    """Return a context manager, in whose block the receiver runs."""
    subprocess.run(["apt-get", "-qq", "download", *PACKAGES], cwd=tmp_path, check=True, capture_output=True)
    for package in tmp_path.glob("*.deb"):
        call("dpkg-deb", "-x", package, tmp_path / "root")
    [modules] = tmp_path.glob("root/usr/lib/*/rsyslog")
    (tmp_path / "receiver.conf").write_text(RECEIVER.format(folder=tmp_path))
    (tmp_path / "received").touch()
    argv = [
        "nsenter", f"--net=/run/netns/{lab.internet_netns}", "env", f"LD_LIBRARY_PATH={modules.parent}",
        tmp_path / "root/usr/sbin/rsyslogd", "-n", "-iNONE", f"-M{modules}", f"-f{tmp_path}/receiver.conf",
    ]  # fmt: skip

    @contextlib.contextmanager
    def running():
        with subprocess.Popen(argv) as process:
            try:
                yield
            finally:
                process.terminate()

    return running


def test_each_record_arrives_in_order_across_an_outage_and_restarts(lab, alice, receiver, shipper, tmp_path):
    def ship():
        """Return the hashes of the whole trail."""
        records = json.loads(lab.run("agent-sandbox audit --json --since all").stdout)["records"]
        lab.run("systemctl start ship-agent-audit.service")
        return [record["hash"] for record in records]

    def received():
        return [json.loads(line) for line in (tmp_path / "received").read_text().split("\n")[:-1]]

    def failures():
        return lab.run("journalctl -u rsyslog").stdout.count("omrelp")

    def wait_for(hashes):
        eventually(lambda: set(hashes) <= {event["metadata"]["uid"] for event in received()}, 120)

    # The test starts each export itself. While one of the timer's is under way, a start would only wait for that.
    lab.run("systemctl stop ship-agent-audit.timer && systemctl start ship-agent-audit.service")
    with receiver():
        # Its event is far longer than rsyslog's default limit.
        alice.bare("agent-sandbox exec coder -- true --token hunter2" + f" {'é' * 500}" * 8)
        wait_for(ship())
    before = failures()
    alice.confined("curl -so /dev/null https://paste.example; exit 3", check=False)
    ship()
    # rsyslog is restarted only once it has tried to send that event.
    eventually(lambda: failures() > before)
    lab.run("systemctl restart rsyslog && agent-sandbox stop unattended && agent-sandbox resume unattended")
    everything = ship()
    with receiver():
        wait_for(everything)

    exported = [json.loads(line) for line in lab.run("cat /var/log/agent-audit.jsonl").stdout.splitlines()]
    assert [event["metadata"]["uid"] for event in exported] == everything
    # After an outage, rsyslog repeats an event.
    events = list({event["metadata"]["uid"]: event for event in received()}.values())
    assert events == exported
    assert [problem for event in events for problem in violations(event)] == []
    long, blocked = [event for event in events if event["actor"] == {"user": {"name": "alice"}}][-2:]
    assert long["process"]["cmd_line"].startswith("true --token '***' 'ééé")
    assert (blocked["exit_code"], blocked["unmapped"]["refused"]) == (3, ["paste.example"])
    assert lab.run("stat -c %a /var/log/agent-audit.jsonl").stdout == "600\n"
