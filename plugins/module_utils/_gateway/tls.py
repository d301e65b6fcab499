"""Reads the server's name and the offered protocols from a TLS ClientHello, however it is cut into records."""

from __future__ import annotations

from .refusal import MAX_BUFFERED, Refusal, malformed

RECORD_TYPES, HANDSHAKE, CLIENT_HELLO = range(20, 24), 22, 1
SERVER_NAME, ALPN = b"\x00\x00", b"\x00\x10"
RECORD_HEADER = 5
# Servers skip an empty record, a cipher change or a warning before the hello, whatever version it claims.
LONGEST_SKIPPED = 2


def _bad(what: str) -> Refusal:
    return malformed(f"TLS hello: {what}", "hello")


def is_hello(start: bytes | bytearray) -> bool | None:
    """Return whether the bytes start a TLS ClientHello, or None until enough have arrived to tell."""
    if start and start[0] not in RECORD_TYPES:
        return False
    if len(start) <= RECORD_HEADER:
        return None
    if start[0] == HANDSHAKE and start[RECORD_HEADER] == CLIENT_HELLO:
        return True
    length = int.from_bytes(start[3:RECORD_HEADER], "big")
    if length <= LONGEST_SKIPPED and len(start) <= RECORD_HEADER + length:
        return None
    has_tls_version = start[1] == 3 and 1 <= start[2] <= 4
    if has_tls_version or (length <= LONGEST_SKIPPED and start[RECORD_HEADER + length] in RECORD_TYPES):
        raise _bad("another record comes before it")
    return False


class HelloReader:
    def __init__(self) -> None:
        self._message = bytearray()
        self._at = 0
        # What the client offers to speak, once the hello is complete.
        self.protocols: list[str] = []

    def read(self, received: bytes | bytearray) -> list[str] | None:
        """Given all bytes so far, return the hello's server names (none or one), or None if it is incomplete."""
        while len(self._message) < 4 or len(self._message) < 4 + int.from_bytes(self._message[1:4], "big"):
            header = received[self._at : self._at + RECORD_HEADER]
            end = self._at + RECORD_HEADER + int.from_bytes(header[3:], "big")
            if end > MAX_BUFFERED:
                raise _bad("it is too long")
            if end > len(received):
                return None
            if header[0] != HANDSHAKE:
                raise _bad("another record interrupts it")
            self._message += received[self._at + RECORD_HEADER : end]
            self._at = end
        names, self.protocols = _parse(bytes(self._message[4 : 4 + int.from_bytes(self._message[1:4], "big")]))
        return names


def _take(data: bytes, at: int, length_bytes: int) -> tuple[bytes, int]:
    """Return the length-prefixed field at `at`, and the offset of its end."""
    end = at + length_bytes + int.from_bytes(data[at : at + length_bytes], "big")
    if end > len(data):
        raise _bad("a field runs past its end")
    return data[at + length_bytes : end], end


def _parse(hello: bytes) -> tuple[list[str], list[str]]:
    """Return the server names and the protocols."""
    at = 2 + 32  # The version and the random bytes.
    for length_bytes in (1, 2, 1):  # The session, the ciphers and the compression methods.
        at = _take(hello, at, length_bytes)[1]
    extensions = _take(hello, at, 2)[0] if at < len(hello) else b""
    names, protocols, at = [], [], 0
    while at < len(extensions):
        kind = extensions[at : at + 2]
        body, at = _take(extensions, at + 2, 2)
        if kind not in (SERVER_NAME, ALPN):
            continue
        entries, inner = _take(body, 0, 2)[0], 0
        while inner < len(entries):
            if kind == SERVER_NAME:
                name, inner = _take(entries, inner + 1, 2)
                names.append(name.decode("latin-1"))
            else:
                protocol, inner = _take(entries, inner, 1)
                protocols.append(protocol.decode("latin-1"))
    if len(names) > 1:
        raise _bad("it has more than one name")
    return names, protocols
