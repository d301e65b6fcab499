"""Makes a host's program an earlier one, and holds connections open from inside a run."""

from __future__ import annotations

import shlex

from .agents import program_edit
from .people import ask

END_RELAYS = "pkill -INT -u agent_gateway"
# Each sends every line of its input over one connection, and prints the answer. An empty line ends it.
CONVERSE = """
import sys
{start}
print("connected")
for line in iter(lambda: sys.stdin.buffer.readline().strip(), b""):
    try:
        print(exchange(line) or "cut")
    except Exception:
        print("cut")
print("closed")
"""
ECHO = """import socket
server = socket.create_connection(({host!r}, {port}), 60)
def exchange(line):
    server.sendall(b"\\0" + line)
    return server.recv(999)[1:].decode()"""
THROUGH_PROXY = """import base64, http.client, os, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
login = base64.b64encode(f"{{proxy.username}}:{{proxy.password}}".encode()).decode()
tunnel = http.client.HTTPConnection(proxy.hostname, proxy.port, 60)
tunnel.set_tunnel("localhost", {port}, {{"Proxy-Authorization": "Basic " + login}})
tunnel.connect()
def exchange(line):
    tunnel.sock.sendall(line)
    return tunnel.sock.recv(999).decode()"""
ECHO_SERVER = """import socketserver, sys
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(999): self.request.sendall(data)
socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Echo).serve_forever()"""
MODEL_STREAM = """import http.client, json, os
server = http.client.HTTPSConnection("model.example", timeout=60)
headers = {"Authorization": "Bearer " + os.environ["MODEL_KEY"], "Transfer-Encoding": "chunked"}
server.request("POST", "/v1/duplex", headers=headers)
events = server.getresponse()
def exchange(line):
    server.send(b"%x\\r\\n%s\\r\\n" % (len(line), line))
    return json.loads((events.readline() + events.readline())[6:])["text"]"""


def _connect(run, start):
    assert ask(run, f"python3 -uc {shlex.quote(CONVERSE.format(start=start))} 2>&1") == "connected"
    assert ask(run, "first") == "first"


def hold_tunnel(run, host="echo.example", port=7):
    """Have a run of Person.in_background() connect to an echo server. ask() then gets its line back, or "cut"."""
    _connect(run, ECHO.format(host=host, port=port))


def hold_proxied_tunnel(run, port):
    """The same on a Mac, to a port of the host."""
    _connect(run, THROUGH_PROXY.format(port=port))


def hold_model_stream(run):
    """The same, with one streamed request whose TLS the gateway ends."""
    _connect(run, MODEL_STREAM)


def hang_up(run):
    assert ask(run, "") == "closed"


def install_earlier_program(host, old='"not in network.allow"', new='"EARLIER"'):
    """Install a program with other rules, whose members all lie at other offsets. The next deploy is an upgrade."""
    change, _undo = program_edit("_model/network/rules.py", old, new)
    # The edit is made in place, which no running gateway could import from.
    host.run(f"{change}; {END_RELAYS}; true")


def gateway_release(person):
    """Return which program's gateway decides a new connection of this person's."""
    told = person.confined("curl -s -x ${HTTPS_PROXY:-127.0.0.1:981} http://unlisted.example/").stdout
    assert "EARLIER" in told or "not in network.allow" in told, told
    return "earlier" if "EARLIER" in told else "current"
