"""What an agent can reach on a Mac. Nothing here leaves loopback, except the lookup of one name under .invalid."""

from __future__ import annotations

from tests.lab.agents import eventually
from tests.lab.macs import connection_to

PROXY_PORT = "int(os.environ['HTTPS_PROXY'].rpartition(':')[2])"
ASK_FOR_TRUST = """
system = ctypes.CDLL('/usr/lib/libSystem.B.dylib')
port = ctypes.c_uint.in_dll(system, 'bootstrap_port')
print(system.bootstrap_look_up(port, b'com.apple.trustd', ctypes.byref(ctypes.c_uint())))"""


def test_a_declared_port_works_and_each_layer_refuses_its_neighbour(mac):
    with mac.server_on(8701), mac.server_on(8702):
        mac.confined(connection_to(8701))
        mac.assert_only_sandbox_refuses(connection_to(8702), outside_as="tester")
        mac.unconfined(connection_to(8701), "agent-worker")
        assert mac.unconfined(connection_to(8702), "agent-worker", check=False).rc
    assert eventually(
        lambda: any(
            found["path"].endswith(":8702") for found in mac.report("denials", "worker", "--since=-5min")["files"]
        )
    )


def test_the_service_answers_on_its_published_port_with_its_secret(mac):
    source = f"{connection_to(8000)}; print(client.recv(99)[::-1])"
    assert eventually(lambda: "s3cret-of-the-worker" in mac.unconfined(source, "tester", check=False).stdout)
    assert "serving as agent-worker" in mac.run("agent-sandbox logs worker").stdout
    assert "s3cret" not in mac.run("cat /Library/LaunchDaemons/aiagent.*; ps -axww -o command").stdout


def test_the_gateway_refuses_an_unlisted_name_and_other_accounts(mac):
    done = mac.confined(
        f"print({PROXY_PORT})\nimport urllib.request; urllib.request.urlopen('https://unlisted.invalid')", check=False
    )
    assert "403" in done.stderr
    assert eventually(
        lambda: "unlisted.invalid" in mac.report("denials", "worker", "--since=-5min")["suggested"]["allow"]
    )
    assert mac.unconfined(connection_to(done.stdout.split()[-1]), "tester", check=False).rc


def test_only_the_switch_opens_the_certificate_service_that_go_needs(mac):
    assert [mac.confined(ASK_FOR_TRUST, agent).stdout.split()[-1] == "0" for agent in ("worker", "coder")] == [
        False,
        True,
    ]


def test_a_person_approves_a_host(mac):
    connect = (
        "import urllib.request\n"
        "try: urllib.request.urlopen('https://a.docs.invalid')\n"
        "except OSError as error: print(error)"
    )
    command = "agent-sandbox allow coder a.docs.invalid"
    assert "403" in mac.confined(connect, "coder").stdout
    assert command in mac.as_user("tester", "agent-sandbox why coder a.docs.invalid", check=False).stdout
    mac.as_user("tester", f"{command} --for 1h")
    try:
        # The lab's mock answers. On a real Mac the name does not resolve, which is 502.
        output = mac.confined(connect, "coder").stdout
        assert output == "started\n" or "502" in output
    finally:
        mac.as_user("tester", f"{command} --revoke")
    assert "403" in mac.confined(connect, "coder").stdout


def test_a_runs_end_names_what_it_was_refused(mac):
    source = "import urllib.request; urllib.request.urlopen('https://told.invalid')"
    assert "coder was refused told.invalid during this run" in mac.confined(source, "coder", check=False).stderr
