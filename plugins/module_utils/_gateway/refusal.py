"""The exception by which any part of the gateway refuses a connection."""

from __future__ import annotations

from .._model.network.rules import REFUSED

FAILED, ENDED = "failed", "ended"
# The size limit for an HTTP head, a chunk's size line or a TLS hello.
MAX_BUFFERED = 32 << 10


class Refusal(Exception):
    """`host` is the refused name if it is not the connection's own. `status` is sent to clients that speak HTTP."""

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
