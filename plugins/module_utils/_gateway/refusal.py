"""How any part of the gateway turns a connection down."""

from __future__ import annotations

from .._model.network.rules import REFUSED

FAILED, ENDED = "failed", "ended"
# Of an HTTP head, a chunk's line or a TLS hello.
MAX_BUFFERED = 32 << 10


class Refusal(Exception):
    """`host` is the name at fault, when it is not the connection's own. `status` is for clients that speak HTTP to us."""

    def __init__(
        self,
        reason: str,
        *,
        kind: str | None = None,
        host: str | None = None,
        verdict: str = REFUSED,
        status: int = 403,
    ) -> None:
        super().__init__(reason)
        self.kind, self.host, self.verdict, self.status = kind, host, verdict, status


def malformed(what: str, kind: str = "request") -> Refusal:
    return Refusal(f"malformed: {what}", kind=kind, status=400)


def unreachable(cause: object) -> Refusal:
    return Refusal(str(cause), verdict=FAILED, status=502)
