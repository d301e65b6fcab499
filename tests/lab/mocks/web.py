"""The web site that every name leads to. It records each request's head."""

from __future__ import annotations

import base64
import contextlib
from urllib.parse import parse_qsl, urlsplit

from . import forge, git, model, registries, scripted, subscriptions, websockets
from .handler import Handler
from .serving import ends
from .store import STORE

BLOCK = bytes(range(256)) * 4096


def greet(request):
    request.reply(200, f"hello from {request.headers['Host']}\n".encode())


def redirect(request):
    request.reply(307, b"", {"Location": request.query["to"]})


def download(request):
    size = int(request.query["bytes"])
    request.start_reply(200, {"Content-Length": size})
    for sent in range(0, size, len(BLOCK)):
        request.wfile.write(memoryview(BLOCK)[: size - sent])


def echo(request):
    request.reply(200, request.body)


def count(request):
    request.reply(200, b"%d" % sum(map(len, request.pieces())))


def reflect(request):
    """Quotes the request's headers, as error pages and debugging endpoints do, in chunks of a few bytes."""
    text = str(request.headers).encode()
    text += base64.b64encode(text)
    request.stream("text/plain", (text[at : at + 5] for at in range(0, len(text), 5)))


def pages(request):
    page = int(request.query.get("page", 1))
    link = {"Link": f'<https://{request.headers["Host"]}/pages?page={page + 1}>; rel="next"'} if page < 3 else {}
    request.reply(200, b"page %d" % page, link)


def set_cookie(request):
    request.reply(200, b"", {"Set-Cookie": f"{request.query['name']}=from-the-site; Path=/"})


def websocket(request):
    """Speaks first, and then answers each short text frame in capitals."""
    if not request.headers["Sec-WebSocket-Key"] or request.headers["Upgrade"] != "websocket":
        request.reply(400, b"not a handshake\n")
        return
    messages = websockets.accept(request)
    websockets.send(request, b"hello")
    for text in messages:
        websockets.send(request, text.upper())


ROUTES = {
    "/redirect": redirect,
    "/download": download,
    "/echo": echo,
    "/count": count,
    "/reflect": reflect,
    "/pages": pages,
    "/cookie": set_cookie,
    "/websocket": websocket,
    "/v1/messages": model.messages,
    "/v1/duplex": model.duplex,
    "/v1/ticks": model.ticks,
}


class Site(Handler):
    def answer(self):
        self.url = urlsplit(self.path)
        self.query = dict(parse_qsl(self.url.query))
        headers = [(name.lower(), value) for name, value in self.headers.items()]
        STORE.record(
            "web",
            method=self.command,
            target=self.path,
            host=self.headers["Host"],
            headers=headers,
            **ends(self.connection),
        )
        # By the path's end, so that a site may lie beneath any prefix.
        route = next((route for ending, route in ROUTES.items() if self.url.path.endswith(ending)), greet)
        if route not in (model.duplex, count):
            self.body = b"".join(self.pieces())
        if forge.answers(self) or registries.answers(self) or subscriptions.answers(self):
            return
        if self.url.path.startswith(("/git/", "/private/")):
            git.over_http(self)
        elif not scripted.answers(self):
            route(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer


def secure_site(context):
    class SecureSite(Site):
        def setup(self):
            self.request = context.wrap_socket(self.request, server_side=True)
            super().setup()

        def finish(self):
            super().finish()
            with self.request, contextlib.suppress(OSError):
                self.request.setblocking(False)
                self.request.unwrap()

    return SecureSite
