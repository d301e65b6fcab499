"""Opened hosts, with a real gateway between real clients and a real HTTPS server on loopback."""

from __future__ import annotations

import base64
import gzip
import http.client
import json
import random
import socket
import ssl
import subprocess
import sys
import threading
import time

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._cli.refused_hosts import summary
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway import gate, opening
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.connection import STALL_SECONDS
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.forge import requests
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.refusal import Refusal

from .opened_gateway import KEY, PLACEHOLDER, credential, running, settings
from .wire import real_hello

OURS = {"x-api-key": PLACEHOLDER}
GET = f"GET / HTTP/1.1\r\nHost: api.example\r\nx-api-key: {PLACEHOLDER}\r\n\r\n".encode()
DATA = random.Random(0).randbytes(5 << 20)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    with running(tmp_path, monkeypatch) as made:
        yield made


def soon(condition):
    for _try in range(1000):
        if result := condition():
            return result
        time.sleep(0.01)
    raise TimeoutError


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(1 << 16), b""))


def keys_seen(bench):
    return [request.headers["x-api-key"] for request in bench.seen]


@pytest.mark.parametrize("is_local", [False, True])
def test_the_placeholder_becomes_the_key_at_the_real_url_and_the_local_one(bench, is_local):
    assert bench.ask("/v1?sort_key=a", method="POST", body=b"this", is_local=is_local).body == b"got this"
    (request,) = bench.seen
    assert (request.path, request.headers["Host"], keys_seen(bench)) == ("/v1?sort_key=a", "api.example", [KEY])


def test_an_unopened_host_shows_its_own_certificate(bench):
    assert bench.curl("https://plain.example/", cas=bench.real_cas).stdout == b"got "
    assert bench.curl("https://plain.example/").returncode == 60


def test_an_upstream_with_an_unknown_certificate_gets_nothing(bench, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(bench.gateway_cas))
    assert (bench.ask().status, bench.seen) == (502, [])


def test_the_placeholder_and_the_path_choose_among_a_hosts_credentials(bench):
    bench.apply(settings(credential("A", "/a", "key-of-a", "for-a"), credential("B", "/b", "key-of-b", "for-b")))
    both = {"x-api-key": "for-a", "Authorization": "Bearer for-b"}
    asked = [("/a/1", {"x-api-key": "for-a"}), ("/b/1", both), ("/a/1", both), ("/b/1", {"x-api-key": "for-a"})]
    assert [bench.ask(*each).status for each in [*asked, ("/c", {}), ("/a/../c", both)]] == [200] * 3 + [403] * 3
    assert keys_seen(bench) == ["key-of-a", "key-of-b", "key-of-a"]


@pytest.mark.parametrize(
    ("target", "headers"),
    [
        ("/", {"x-api-key": "strangers"}),
        ("/", {"Authorization": "Basic c3RyYW5nZXJz"}),
        ("/", {**OURS, "Authorization": "Bearer strangers"}),
        ("/", {"Cookie": "session=strangers"}),
        ("/?access_token=strangers", {}),
    ],
)
def test_a_strangers_key_never_passes(bench, target, headers):
    assert (bench.ask(target, headers).status, bench.seen) == (403, [])


def test_without_a_placeholder_an_api_gets_nothing(bench):
    fetch = {"Content-Type": "application/x-git-upload-pack-request"}
    assert [bench.ask("/", {}).status, bench.ask("/a.git/git-upload-pack", fetch, "POST", b"0000").status] == [401, 401]
    assert not bench.seen


def test_without_a_placeholder_a_git_server_can_be_read_and_nothing_else(bench):
    bench.apply(settings({**credential(), "git": True}))
    for method, headers, body in [
        ("POST", {}, b"loot"),
        ("DELETE", {}, None),
        ("GET", {}, b"loot"),
        ("GET", {"Upgrade": "websocket"}, None),
        ("GET", {"X-HTTP-Method-Override": "PUT"}, None),
    ]:
        assert bench.ask("/", headers, method, body).status in (401, 403)
    assert not bench.seen
    fetch = {"Content-Type": "application/x-git-upload-pack-request"}
    assert [bench.ask("/", {}).status, bench.ask("/a.git/git-upload-pack", fetch, "POST", b"0000").status] == [200, 200]
    assert bench.ask("/", {"Upgrade": "h2c"}).status == 200
    assert keys_seen(bench) == [None] * 3


def test_a_client_that_waits_to_be_asked_for_its_login_is_asked(bench):
    assert bench.curl("--anyauth", "-u", f"me:{PLACEHOLDER}", "-d", "a", "https://api.example/").stdout == b"got a"
    assert keys_seen(bench) == [KEY]


def test_a_signed_link_works_only_if_the_server_made_it(bench):
    def respond(request):
        name, _equals, value = request.path.partition("?")[2].partition("=")
        if request.path.startswith("/v1"):
            request.reply(b"", 302, Location={"to": value, "with": f"/send?token={value}"}.get(name, signed))
        else:
            request.reply(b"file")

    signed, bench.upstream.respond = "https://api.example/files/1?token=signed", respond
    bench.apply(settings(credential(path="/v1")))
    follow = ["-L", "-H", f"x-api-key: {PLACEHOLDER}"]
    assert b"refused" in bench.curl(signed).stdout
    assert bench.curl(*follow, "https://api.example/v1/file").stdout == b"file"
    assert b"refused" in bench.curl(*follow, "https://api.example/v1/go?with=strangers").stdout
    assert b"refused" in bench.curl(*follow, "https://api.example/v1/go?to=/theirs").stdout
    assert keys_seen(bench) == [KEY, None, KEY, KEY]


@pytest.mark.parametrize(
    ("link", "asked"),
    [
        ("/v1/send?token=strangers", {"headers": {**OURS, "Referer": "https://api.example/v1/send?token=strangers"}}),
        ("/theirs", {"headers": {**OURS, "Referer": "https://api.example/theirs"}}),
        ("/v1/send?token=strangers", {"method": "POST", "body": b"return_to=/v1/send?token=strangers"}),
        ("/theirs", {"target": "/v1/go?to=theirs"}),
    ],
)
def test_a_server_vouches_for_no_link_that_the_agent_could_have_given_it(bench, link, asked):
    def respond(request):
        request.read_body()
        request.reply(b"", 302, Location=link)

    bench.upstream.respond = respond
    bench.apply(settings(credential(path="/v1")))
    assert bench.ask(**{"target": "/v1/go", **asked}).status == 302
    assert bench.ask(link, {}).status == 403
    assert bench.ask("/v1/go").status == 302
    assert bench.ask(link, {}).status == 302


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_read_only_rule_lets_no_body_through(bench, is_chunked):
    # A server that ignores a GET's body reads it as the next request.
    hidden = b"DELETE /all HTTP/1.1\r\nHost: ruled.example\r\n\r\n"
    body = iter([hidden]) if is_chunked else hidden
    framed = b"Transfer-Encoding: chunked" if is_chunked else b"Content-Length: %d" % len(hidden)
    with bench.tls("ruled.example") as sock:
        sock.sendall(b"GET / HTTP/1.1\r\nHost: ruled.example\r\n%b\r\n\r\n%b" % (framed, hidden * (not is_chunked)))
        assert sock.recv(4096).startswith(b"HTTP/1.1 403 ")
    assert not bench.seen
    assert bench.ask("/", {"Content-Length": "0"}, host="ruled.example").status == 200
    assert bench.ask("/inbox", {}, body=body, host="ruled.example").body == b"got " + hidden


@pytest.mark.parametrize("name", ["Content-Length", "Transfer-Encoding", "Host"])
def test_a_proxy_behind_a_request_rule_is_not_told_to_drop_the_framing(bench, name):
    refused = bench.ask("/inbox", {"Connection": f"keep-alive, {name}"}, "POST", host="ruled.example")
    assert (refused.status, bench.seen) == (403, [])


def test_a_withheld_cookies_name_shows_no_part_of_the_key(bench):
    bench.upstream.respond = lambda request: request.reply(Set_Cookie=f"seen-with-{KEY}=1")
    assert KEY[:12] not in str(bench.ask().headers)


@pytest.mark.parametrize("is_local", [False, True])
def test_a_request_rule_narrows_a_credential(bench, is_local):
    bench.apply(settings(deny=["DELETE https://api.example/*"]))
    refused = bench.ask(method="DELETE", is_local=is_local)
    assert (refused.status, bench.seen) == (403, []) and b"DELETE https://api.example/*" in refused.body
    assert bench.ask(is_local=is_local).status == 200


def test_a_read_only_rule_holds_whatever_the_login_and_leaves_logins_alone(bench):
    bench.upstream.respond = lambda request: request.reply(Set_Cookie="session=1")
    own = {"Authorization": "Bearer own", "Cookie": "session=own", "Accept-Encoding": "br"}
    assert (bench.ask("/?token=own", own, "PUT", b"loot", "ruled.example").status, bench.seen) == (403, [])
    assert bench.ask("/?token=own", own, host="ruled.example").headers["Set-Cookie"] == "session=1"
    assert dict(bench.seen[0].headers) == {"Host": "ruled.example", **own}


def test_each_request_of_a_connection_is_decided_and_the_client_goes_on_after_a_403(bench):
    urls = [f"https://ruled.example/{path}" for path in ("inbox", "other", "inbox")]
    done = bench.curl("-d", "a", "-w", "<%{http_code} %{num_connects}>", *urls)
    assert [part.partition(b">")[0] for part in done.stdout.split(b"<")[1:]] == [b"200 1", b"403 0", b"200 1"]
    assert [request.path for request in bench.seen] == ["/inbox", "/inbox"]


@pytest.mark.parametrize(
    "request_head",
    [
        "GET / HTTP/1.1\r\nHost: plain.example",
        "GET / HTTP/1.1\r\nHost: ruled.example:8443",
        "GET / HTTP/1.1\r\nHost: ruled.example\r\nHost: plain.example",
        "GET / HTTP/1.0",
        "GET https://plain.example/ HTTP/1.1\r\nHost: ruled.example",
        "CONNECT plain.example:443 HTTP/1.1\r\nHost: ruled.example",
    ],
)
def test_a_request_cannot_name_another_site(bench, request_head):
    with bench.tls("ruled.example") as client:
        client.sendall(f"{request_head}\r\n\r\n".encode())
        assert (read_all(client)[:10], bench.seen) == (b"HTTP/1.1 4", [])


@pytest.mark.parametrize(("connected", "named"), [("api.example", "plain.example"), ("plain.example", "api.example")])
def test_the_hello_cannot_name_another_site_if_either_is_opened(bench, connected, named):
    context = ssl.create_default_context(cafile=bench.real_cas)
    with bench.tunnel(connected) as sock, pytest.raises(OSError):
        context.wrap_socket(sock, server_hostname=named)
    assert "a credential or a request rule" in soon(lambda: bench.logged("refused"))[0]


def test_without_a_name_in_the_hello_the_destination_counts(bench):
    context = ssl.create_default_context(cafile=bench.gateway_cas)
    context.check_hostname = False
    with context.wrap_socket(bench.tunnel()) as client:
        client.sendall(GET)
        assert client.recv(12) == b"HTTP/1.1 200"


def test_plain_http_does_not_reach_an_opened_port(bench):
    with bench.tunnel() as client:
        client.sendall(GET)
        assert b"only HTTPS" in read_all(client)
    assert b"only HTTPS" in bench.curl("http://ruled.example:443/").stdout


@pytest.mark.parametrize("certificates", [{}, {"api.example": {"chain": "damaged", "key": ""}}])
def test_without_a_certificate_an_opened_host_is_closed(bench, certificates):
    bench.apply(settings(certificates=certificates))
    assert bench.curl("--insecure", "https://api.example/").returncode == 56
    assert (bench.logged("refused"), bench.seen) == ([opening.NO_CERTIFICATE], [])


def test_an_upstream_whose_key_is_missing_stays_closed(bench):
    bench.apply(settings(allow=["api.example"], credentials={}))
    assert (bench.ask("/", {"x-api-key": "strangers"}).status, bench.ask("/", {}).status, bench.seen) == (403, 403, [])


@pytest.mark.parametrize("how", ["own CAs", "pin"])
def test_a_client_that_rejects_the_certificate_leaves_a_denial(bench, how):
    pin = ["--pinnedpubkey", "sha256//" + base64.b64encode(bytes(32)).decode()] if how == "pin" else []
    assert bench.curl(*pin, "https://api.example/", cas=None if pin else bench.real_cas).returncode in (60, 90)
    assert soon(lambda: bench.logged("refused")) == [opening.DISTRUSTED]


def test_a_spare_connection_is_not_taken_for_a_pin(bench):
    with bench.tls():
        assert bench.ask().status == 200
    soon(lambda: not bench.gateway.connections)
    assert bench.logged("refused") == []


def test_a_runs_end_gives_the_reason_that_no_rule_can_mend(bench):
    bench.curl("https://api.example/", cas=bench.real_cas)
    lines = "\n".join(map(json.dumps, soon(bench.gateway.recent.newest_first)))
    assert summary("bot", lines, 0).splitlines()[1:] == [f"    api.example: {opening.DISTRUSTED}"]


def test_a_client_that_needs_http2_leaves_a_denial_and_one_that_prefers_it_goes_on(bench):
    context = ssl.create_default_context(cafile=bench.gateway_cas)
    context.set_alpn_protocols(["h2"])
    with bench.tunnel() as sock, pytest.raises(ssl.SSLError, match=r"(?i)no.application.protocol"):
        context.wrap_socket(sock, server_hostname="api.example")
    assert bench.logged("refused") == [opening.NEEDS_HTTP2]
    assert bench.curl("--http2", "-u", f"me:{PLACEHOLDER}", "https://api.example/").stdout == b"got "


def test_stalled_handshakes_hold_up_nobody_and_are_ended(bench):
    stalled, idle = [bench.tunnel() for _each in range(2)], bench.tls()
    stalled[0].sendall(real_hello("api.example")[:50])
    stalled[1].sendall(real_hello("api.example"))
    assert bench.ask().status == 200
    later = time.monotonic() + STALL_SECONDS + 1
    bench.in_loop(lambda: [connection.end_if_stalled(later) for connection in list(bench.gateway.connections)])
    soon(lambda: not bench.gateway.connections)
    assert bench.logged("refused") == ["malformed: the request or hello was not completed in time"] * 2
    for sock in (*stalled, idle):
        sock.close()


def test_a_tunnel_ends_when_a_deploy_opens_its_host(bench):
    connection = bench.https("plain.example", bench.real_cas)
    connection.request("PUT", "/")
    assert connection.getresponse().read() == b"got "
    bench.apply(settings(allow=["GET https://plain.example/*"]))
    with pytest.raises(OSError):
        connection.request("PUT", "/")
        connection.getresponse()
    assert len(bench.seen) == len(bench.logged("ended")) == 1
    connection.close()


def test_a_deploy_binds_the_next_request_and_ends_what_it_forbids(bench):
    with bench.tls() as client:
        for key in ("first-key", "second-key"):
            bench.apply(settings(credential(key=key)))
            client.sendall(GET)
            response = http.client.HTTPResponse(client)
            response.begin()
            assert response.read() == b"got "
        assert keys_seen(bench) == ["first-key", "second-key"]
        bench.apply(settings(deny=["GET https://api.example/*"]))
        assert len(bench.logged("ended")) == 1 and not bench.gateway.connections


@pytest.mark.parametrize("chunked", [[], ["-H", "Transfer-Encoding: chunked"]])
def test_a_large_body_passes_whole_both_ways_after_100_continue(bench, chunked):
    words = ["-H", f"x-api-key: {PLACEHOLDER}", "-H", "Expect: 100-continue", "--expect100-timeout", "60", *chunked]
    assert bench.curl(*words, "--data-binary", "@-", "https://api.example/", stdin=DATA).stdout == b"got " + DATA


def test_an_event_arrives_before_the_next_is_sent(bench):
    heard = threading.Semaphore(0)

    def respond(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for event in events:
            request.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
            heard.acquire(timeout=20)

    events, bench.upstream.respond = [b"data: sk-made\n\n", b'{"a": 1}', b"[2]\n"], respond
    connection = bench.https()
    connection.request("GET", "/", headers=OURS)
    response = connection.getresponse()
    for event in events:
        assert response.read(len(event)) == event
        heard.release()
    connection.close()


@pytest.mark.parametrize("says_goodbye", [True, False])
def test_close_notify_is_passed_on_and_never_made_up(bench, says_goodbye):
    def respond(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nall of it")
        request.close_connection = True

    bench.upstream.respond, bench.upstream.says_goodbye = respond, says_goodbye
    context = ssl.create_default_context(cafile=bench.gateway_cas)
    context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    received, is_whole = b"", True
    with context.wrap_socket(bench.tunnel(), server_hostname="api.example", suppress_ragged_eofs=False) as client:
        client.sendall(GET)
        try:
            while piece := client.recv(4096):
                received += piece
        except ssl.SSLError:
            is_whole = False
    assert received.endswith(b"all of it") and is_whole == says_goodbye


def test_a_client_that_has_closed_its_half_still_gets_the_answer(bench):
    with bench.tls() as client:
        client.sendall(GET)
        socket.socket.shutdown(client, socket.SHUT_WR)
        # Not to the stream's end, at which a newer OpenSSL would write an alert to the closed half.
        answer = http.client.HTTPResponse(client)
        answer.begin()
        assert answer.read() == b"got "
    soon(lambda: not bench.gateway.connections)


@pytest.mark.parametrize("is_local", [False, True])
def test_an_echoed_key_is_overwritten(bench, is_local):
    bench.upstream.respond = lambda request: request.reply(str(request.headers).encode(), X_Seen=f"<{KEY}>")
    answer, stars = bench.ask(headers={**OURS, "Accept-Encoding": "br"}, is_local=is_local), "*" * len(KEY)
    assert (answer.headers["X-Seen"], bench.seen[0].headers["Accept-Encoding"]) == (f"<{stars}>", "identity")
    assert answer.body.decode() == str(bench.seen[0].headers).replace(KEY, stars)


def test_a_body_that_is_compressed_unasked_arrives_unchanged_or_not_at_all(bench):
    for text, coding, status in ((DATA, "gzip", 200), (KEY.encode(), "gzip", 502), (b"", "br", 502)):
        body = gzip.compress(text, 1)
        start = f"HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        bench.upstream.respond = lambda request, whole=start + body: request.wfile.write(whole)
        answer = bench.ask()
        assert answer.status == status and (answer.body == body if status == 200 else b"withheld" in answer.body)


def test_a_websocket_carries_frames_both_ways_without_the_key(bench):
    def respond(request):
        request.wfile.write(b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n")
        request.wfile.write(bytes([0x81, 2 + len(KEY)]) + request.rfile.read(2) + KEY.encode())
        request.close_connection = True

    bench.upstream.respond = respond
    with bench.tls() as client:
        client.sendall(GET[:-2] + b"Upgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n")
        assert client.recv(4096).startswith(b"HTTP/1.1 101")
        client.sendall(b"\x81\x00")
        assert read_all(client) == bytes([0x81, 2 + len(KEY), 0x81, 0]) + b"*" * len(KEY)
    assert (keys_seen(bench), bench.seen[0].headers["Sec-WebSocket-Extensions"]) == ([KEY], None)


@pytest.mark.parametrize("framing", [[], ["-H", "Transfer-Encoding: chunked"]])
def test_a_check_sees_the_start_of_a_body_before_the_server_and_may_answer(bench, monkeypatch, framing):
    def check(piece):
        if piece.startswith(b"bad"):
            raise Refusal("it is bad", response=b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nmine")
        return True

    monkeypatch.setattr(requests, "check_request", lambda *_request: check)
    words = ["-H", f"x-api-key: {PLACEHOLDER}", "--expect100-timeout", "60", *framing, "--data-binary", "@-"]
    assert (bench.curl(*words, "https://api.example/", stdin=b"bad" + DATA).stdout, bench.seen) == (b"mine", [])
    assert bench.curl(*words, "https://api.example/", stdin=DATA).stdout == b"got " + DATA


@pytest.mark.parametrize("platform", ["linux.network", "macos"])
def test_a_gateway_without_opened_hosts_does_not_load_openssl(platform):
    program = f"{gate.__package__.rpartition('.')[0]}._platform.{platform}.gateway_process"
    code = f"import sys, {program}; print(sorted({{'_ssl', '_hashlib'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
