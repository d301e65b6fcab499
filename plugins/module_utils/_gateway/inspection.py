"""Checks the host names in TLS hellos and HTTP requests, so that an allowed server cannot front for another site."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator

from .._model.network.rules import HTTP_TOKEN
from . import tls
from .http import ABSOLUTE_TARGET, Filter, Head, Steps, parse_authority, parse_head
from .refusal import MAX_BUFFERED, malformed

# More lenient than HTTP's grammar, as servers are. What matches must then parse strictly.
MAY_BE_REQUEST = re.compile(rb"\s*(?:%s(?:\s|\Z)|\Z)" % HTTP_TOKEN.encode())
IS_REQUEST = re.compile(rb"\sHTTP/[0-9][0-9.]*\s*\Z|\A\s*\S+\s+(?:https?://|\S+\s+HTTP/)", re.IGNORECASE)
# Servers that split the line as Python does take these for spaces.
WIDE_SPACES = bytes.maketrans(b"\x1c\x1d\x1e\x1f\x85\xa0", b" " * 6)
HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n"


class Inspector(Filter):
    """Passes bytes unchanged. `check` is called with "hello" or "request" and a host name, and may raise Refusal."""

    def __init__(self, check: Callable[[str, str], None]) -> None:
        self._check = check
        super().__init__()

    def run(self) -> Steps:
        while (is_tls := tls.is_hello(self.pending)) is None:
            yield
        yield from self._follow_hello() if is_tls else self._follow_requests()

    def _follow_hello(self) -> Steps:
        reader = tls.HelloReader()
        while (names := reader.read(self.pending)) is None:
            yield
        for name in names:
            self._check("hello", parse_authority(name)[0])

    def _follow_requests(self) -> Steps:
        may_be_other = True
        while True:
            line = yield from self._pass_request_line()
            if line is None:
                if may_be_other:
                    return
                raise malformed("something else follows an HTTP request")
            end = yield from self.await_head()
            head = parse_head(line + self.pending[:end])
            for authority in _authorities(head):
                self._check("request", parse_authority(authority)[0])
            length = head.body_length()
            self.release(end)
            yield from self.pass_body(length)
            may_be_other = bool(head.values("upgrade")) or head.method == "CONNECT"

    def _pass_request_line(self) -> Generator[None, None, bytes | None]:
        """Pass the first line and return it, or return None if the client speaks another protocol.

        Only the line's end is held back, because another protocol may wait for a reply before it ends a line.
        """
        line = b""
        while True:
            yield from self.await_input()
            start = 0 if line.strip() else len(self.pending) - len(self.pending.lstrip())
            end = self.pending.find(b"\n", start)
            chunk = self.take(end if end >= 0 else len(self.pending))
            self.passed += chunk
            line += chunk
            spaced = line.translate(WIDE_SPACES)
            if not MAY_BE_REQUEST.match(spaced):
                return None
            if len(line) > MAX_BUFFERED:
                # Longer than any request line that we could check, unless it is not one.
                if not line.strip() or re.match(rb"\s*\S+\s+(?:[/*]|https?:|\Z)", spaced, re.IGNORECASE):
                    raise malformed("the request's line is too long")
                yield from self._pass_long_line(line)
                return None
            if end >= 0:
                return line if IS_REQUEST.search(spaced) and line + b"\n" != HTTP2_PREFACE else None

    def _pass_long_line(self, seen: bytes) -> Steps:
        """Pass a very long line, and refuse it as soon as it turns out to be an HTTP request line."""
        while not re.search(rb"\sHTTP/", seen.translate(WIDE_SPACES), re.IGNORECASE):
            seen = seen[-len(b"HTTP/") :]
            yield from self.await_input()
            if self.pending.startswith(b"\n"):
                return
            chunk = self.take(len(self.pending.partition(b"\n")[0]))
            self.passed += chunk
            seen += chunk
        raise malformed("the request's line is too long")


def _authorities(head: Head) -> list[str]:
    absolute = ABSOLUTE_TARGET.fullmatch(head.target)
    named = [head.target] if head.method == "CONNECT" else [absolute[2]] if absolute else []
    return named + [value for value in head.values("host") if value]
