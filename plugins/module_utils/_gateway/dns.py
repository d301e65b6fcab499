"""Just enough DNS to answer one question about one name."""

from __future__ import annotations

import struct
from typing import NamedTuple

HEADER = struct.Struct("!HHHHHH")
A, AAAA, INTERNET = 1, 28, 1
NO_ERROR, NO_SUCH_NAME = 0, 3
IS_RESPONSE, OPCODE, RECURSION_DESIRED, AUTHORITATIVE_AND_RECURSIVE = 0x8000, 0x7800, 0x0100, 0x0480
FIRST_QUESTION = 0xC000 | HEADER.size
TTL_SECONDS = 60


class Question(NamedTuple):
    identifier: int
    flags: int
    name: str
    record_type: int
    wire: bytes


def parse_question(packet: bytes) -> Question | None:
    if len(packet) < HEADER.size:
        return None
    identifier, flags, questions = HEADER.unpack_from(packet)[:3]
    if flags & (IS_RESPONSE | OPCODE) or questions != 1:
        return None
    labels, at = [], HEADER.size
    while at < len(packet) and 0 < packet[at] < 64:
        # A dot within a label must not pass for a separator.
        labels.append(packet[at + 1 : at + 1 + packet[at]].decode("latin-1").replace(".", "?"))
        at += 1 + packet[at]
    if at + 5 > len(packet) or packet[at] or at > HEADER.size + 255:
        return None
    record_type, record_class = struct.unpack_from("!HH", packet, at + 1)
    if record_class != INTERNET:
        record_type = 0
    return Question(identifier, flags, ".".join(labels), record_type, packet[HEADER.size : at + 5])


def answer(question: Question, code: int, address: bytes = b"") -> bytes:
    flags = IS_RESPONSE | AUTHORITATIVE_AND_RECURSIVE | (question.flags & RECURSION_DESIRED) | code
    record = b""
    if address:
        record = struct.pack("!HHHIH", FIRST_QUESTION, question.record_type, INTERNET, TTL_SECONDS, len(address))
    return HEADER.pack(question.identifier, flags, 1, bool(address), 0, 0) + question.wire + record + address
