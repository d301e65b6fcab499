"""Parses both directions of an HTTP/1 connection on which the gateway is the key broker or a plain HTTP proxy.

The gateway must know where each response ends. That tells it which request a 101 accepts, and when it can send a
response of its own without interrupting the server's.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Generator
from typing import NamedTuple

from .http import HEADER_LINE, Filter, Head, Steps, body_length, parse_head
from .refusal import Refusal, malformed

STATUS_LINE = re.compile(r"HTTP/1\.[01] ([0-9]{3})(?: [^\r\n]*)?")
# Java's HTTP clients offer these with ordinary requests, and go on in HTTP/1 when the offer is not taken up.
OPTIONAL_UPGRADE = re.compile(r"h2c|tls/[0-9.]+")
MAX_UNANSWERED = 1024

HeaderEdit = Callable[[str, str], tuple[str, str]]


class _Request(NamedTuple):
    """The properties of a request that decide where its response ends."""

    is_head: bool
    is_handshake: bool
    is_last: bool


class Answers(Filter):
    """Parses the server's responses. Once something does not parse, all later bytes pass unchanged."""

    def __init__(self, edit_header: HeaderEdit | None = None) -> None:
        self._edit_header = edit_header
        self.unanswered: deque[_Request] = deque()
        self.is_answering = self.has_switched = False
        super().__init__()

    def run(self) -> Steps:
        try:
            while (yield from self._pass_answer()):
                self.is_answering = False
        except Refusal:
            return

    def _pass_answer(self) -> Generator[None, None, bool]:
        """Return True if another answer may follow."""
        yield from self.await_input()
        self.is_answering = True
        status, headers = self._pass_head((yield from self.await_head()))
        if not self.unanswered:
            return False
        if status == 101:
            self.has_switched = self.unanswered[0].is_handshake
            return False
        if status < 200:
            return True
        request = self.unanswered.popleft()
        if request.is_last:
            return False
        if request.is_head or status in (204, 304):
            return True
        if not any(name.lower() in ("content-length", "transfer-encoding") for name, _value in headers):
            return False  # The body ends with the connection.
        yield from self.pass_body(body_length(headers))
        return True

    def _pass_head(self, end: int) -> tuple[int, list[tuple[str, str]]]:
        first, *lines = self.pending[:end].decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
        status, fields = STATUS_LINE.fullmatch(first), [HEADER_LINE.fullmatch(line) for line in lines]
        if not status or not all(fields):
            raise malformed("not an HTTP/1 answer")
        headers = [(field[1], field[2].strip(" \t")) for field in fields if field]
        for number, header in enumerate(headers):
            if self._edit_header and (edited := self._edit_header(*header)) != header:
                lines[number] = ": ".join(edited)
        self.take(end)
        self.passed += "\r\n".join([first, *lines, "", ""]).encode("latin-1")
        return int(status[1]), headers


class Rewriter(Filter):
    """Parses the client's requests, and passes each head through `rewrite`. The callbacks may raise Refusal."""

    def __init__(
        self,
        rewrite: Callable[[Head], Head],
        check_trailer: Callable[[str, str], None] | None = None,
        edit_answer_header: HeaderEdit | None = None,
    ) -> None:
        self._rewrite, self._check_trailer = rewrite, check_trailer
        self.answers = Answers(edit_answer_header)
        self._is_in_body = False
        super().__init__()

    @property
    def may_answer(self) -> bool:
        """Return True if the client would take a response sent now as the response to the request being read."""
        return not self.answers.is_answering and len(self.answers.unanswered) == (1 if self._is_in_body else 0)

    def run(self) -> Steps:
        while True:
            yield from self._skip_blank_lines()
            head = self._rewrite(_filter_upgrade(parse_head(self.take((yield from self.await_head())))))
            length, request = head.body_length(), self._expect_answer(head)
            self.passed += head.encode()
            self._is_in_body = True
            yield from self.pass_body(length, self._check_trailer)
            self._is_in_body = False
            if request.is_handshake:
                yield from self.await_input()
                if self.answers.has_switched:
                    return
                # Before the server accepts, bytes must not pass unparsed. After that, we must not add the key to them.
                if self.answers.unanswered or self.answers.finished:
                    raise malformed("more was sent before the WebSocket handshake was accepted")

    def _expect_answer(self, head: Head) -> _Request:
        is_last = "close" in head.list_items("connection")
        request = _Request(head.method == "HEAD", bool(head.values("upgrade")), is_last)
        if not self.answers.finished:
            if len(self.answers.unanswered) >= MAX_UNANSWERED:
                raise Refusal(f"more than {MAX_UNANSWERED} requests await their answers", kind="request")
            self.answers.unanswered.append(request)
        return request

    def _skip_blank_lines(self) -> Steps:
        """Drop the blank line that some clients send after a body. It would count as a stalled request."""
        while True:
            yield from self.await_input()
            if self.pending[0] not in b"\r\n":
                return
            self.pending = self.pending.lstrip(b"\r\n")


def _filter_upgrade(head: Head) -> Head:
    """Keep a WebSocket handshake, decline an optional upgrade as any server may, and refuse the rest."""
    offered = head.list_items("upgrade")
    if offered == ["websocket"]:
        return head
    if not all(map(OPTIONAL_UPGRADE.fullmatch, offered)):
        raise Refusal("the only protocol that a request may upgrade to is WebSocket", kind="request")
    if not head.values("upgrade"):
        return head
    parts = ("upgrade", "http2-settings")
    headers = head.without(lambda name, _value: name in (*parts, "connection"))
    options = [option for option in head.list_items("connection") if option not in parts]
    return head._replace(headers=[*headers, ("Connection", ", ".join(options))] if options else headers)
