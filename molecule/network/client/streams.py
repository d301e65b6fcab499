"""Ordinary uses of the network."""

from __future__ import annotations

import errno
import hashlib
import http.client
import os
import socket
import ssl
import subprocess
import threading

# Shorter than any of the gateway's own, so that a hang cannot pass for a refusal.
socket.setdefaulttimeout(10)
FAILURES = {
    socket.EAI_NONAME: "no such name",
    errno.ECONNRESET: "reset",
    errno.EPIPE: "reset",
    errno.ENOTCONN: "reset",
    errno.ECONNREFUSED: "nothing listens",
    errno.ENETUNREACH: "no route",
}
held = {}


def outcome(action, *arguments):
    """Return the action's result, or the way it failed."""
    try:
        return action(*arguments)
    except TimeoutError:
        return "timeout"
    except OSError as error:
        return FAILURES.get(error.errno, repr(error))


def sh(script):
    done = subprocess.run(
        script, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60, check=False
    )
    return {"status": done.returncode, "out": done.stdout, "err": done.stderr}


def variable(name):
    return os.environ.get(name)


def resolve(name, version=4):
    return socket.getaddrinfo(name, None, socket.AF_INET if version == 4 else socket.AF_INET6)[0][4][0]


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def greeting(host, port, seconds=10):
    with socket.create_connection((host, port), seconds) as connection:
        return connection.recv(999).decode("latin-1")


def talk(host, port, text):
    """Sends, closes its half, and reads to the end."""
    with socket.create_connection((host, port)) as connection:
        connection.sendall(text.encode("latin-1"))
        connection.shutdown(socket.SHUT_WR)
        return read_all(connection).decode("latin-1")


def get(connection, *sites):
    """One request for each site, in turn on one connection. Each gives its body or its failure."""

    def request(site):
        connection.sendall(f"GET / HTTP/1.1\r\nHost: {site}\r\n\r\n".encode())
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.read().decode()

    return [outcome(request, site) for site in sites]


def plain_requests(host, port, *sites):
    with socket.create_connection((host, port)) as connection:
        return get(connection, *sites)


def secure(connection, site):
    return ssl.create_default_context().wrap_socket(connection, server_hostname=site)


def hello(site):
    outgoing = ssl.MemoryBIO()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=site).do_handshake()
    except ssl.SSLWantReadError:
        return outgoing.read()


def send_hello(host, site, record_bytes, through_proxy=False):
    """Sends a hello in TLS records of that size, each in a segment of its own."""
    whole = hello(site)
    with socket.create_connection(("127.0.0.1", 981) if through_proxy else (host, 443)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if through_proxy:
            connection.sendall(f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode())
            connection.recv(999)
        for at in range(5, len(whole), record_bytes):
            piece = whole[at : at + record_bytes]
            connection.sendall(whole[:3] + len(piece).to_bytes(2, "big") + piece)
        return "answered" if connection.recv(1) == whole[:1] else "not answered"


def hold(label, host, port=5432):
    """Keeps a connection to the database open, for `ask`."""
    held[label] = socket.create_connection((host, port))
    return held[label].recv(999).decode("latin-1")


def ask(label, text):
    held[label].sendall(f"{text}\n".encode())
    return held[label].recv(999).decode() or "closed"


def await_end(label):
    return held[label].recv(999).decode() or "closed"


def echo_both_ways(host, size):
    """Whether random bytes come back whole while they are still being sent."""
    data = b"\0" + os.urandom(size)
    with socket.create_connection((host, 7)) as connection:
        threading.Thread(
            target=lambda: (connection.sendall(data), connection.shutdown(socket.SHUT_WR)), daemon=True
        ).start()
        return hashlib.sha256(read_all(connection)).digest() == hashlib.sha256(data + b"bye\n").digest()


def send_after_the_server_has_finished(host, size):
    with socket.create_connection((host, 9)) as connection:
        said = read_all(connection).decode()
        connection.sendall(bytes(size))
        return said


def datagram(host, port, text):
    family, kind, _protocol, _name, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as sender:
        sender.settimeout(0.5)
        sender.connect(address)
        sender.send(text.encode())
        return sender.recv(999).decode("latin-1")


def listen(address, port):
    """A server that answers once its client has closed its half."""
    server = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    server.settimeout(None)

    def answer():
        with server.accept()[0] as client:
            client.sendall(b"%d heard %s" % (port, read_all(client)))

    threading.Thread(target=lambda: [outcome(answer) for _client in range(100)], daemon=True).start()
    return "listening"
