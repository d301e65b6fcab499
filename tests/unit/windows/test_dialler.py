"""The gateway's TLS on a host that has not downloaded a root yet. The server is real, and Windows' store is a fake."""

from __future__ import annotations

import contextlib
import socket
import ssl
import threading
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.refusal import Refusal
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.windows.dialler import RootFetchingDialler
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.windows import root_store

from tests.lab.real_machines import write_bundle

HOST = "api.openai.com"
UNREADABLE = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    write_bundle(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "site.pem")
    found = SimpleNamespace(roots=[UNREADABLE], downloadable=[(tmp_path / "ca.crt").read_text()], asked=[])
    found.leaf = ssl.PEM_cert_to_DER_cert((tmp_path / "site.pem").read_text().partition("-----BEGIN PRIVATE")[0])

    def fetch(certificate):
        found.asked.append(certificate)
        found.roots += found.downloadable

    def serve(end):
        with contextlib.suppress(OSError), context.wrap_socket(end, server_side=True) as secured:
            secured.recv(1)

    def connect():
        own, theirs = socket.socketpair()
        threading.Thread(target=serve, args=(theirs,), daemon=True).start()
        return own, None

    monkeypatch.setattr(root_store, "read_roots", lambda: found.roots)
    monkeypatch.setattr(root_store, "fetch_root_of", fetch)
    dialler = RootFetchingDialler(lambda _address: False)
    found.connect = lambda name=HOST: dialler.connect_securely(connect, name)[0].close()
    return found


def test_a_missing_root_is_fetched_once_and_the_first_connection_works(host):
    host.connect()
    host.connect()
    assert host.asked == [host.leaf]


def test_a_root_that_windows_does_not_trust_stays_refused(host):
    host.downloadable = []
    for _attempt in range(2):
        with pytest.raises(Refusal, match="TLS failed: unable to get local issuer"):
            host.connect()
    assert len(host.asked) == 1


def test_the_name_is_checked_after_a_fetch(host):
    with pytest.raises(Refusal, match="Hostname mismatch"):
        host.connect("other.example")
    assert host.asked
