"""A resolver that records every question."""

from __future__ import annotations

import ipaddress
import socketserver
import struct

from .store import STORE

RECORD_TYPES = {4: 1, 6: 28}
ANSWER, NO_SUCH_NAME = 0x8180, 0x8183


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query, listener = self.request
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode("latin-1"))
            at += 1 + length
        name, (asked,) = ".".join(labels).lower(), struct.unpack_from("!H", query, at + 1)
        STORE.record("dns", name=name, type=asked)

        addresses = [ipaddress.ip_address(text) for text in STORE.resolve(name)]
        matching = [address.packed for address in addresses if RECORD_TYPES[address.version] == asked]
        head = query[:2] + struct.pack("!5H", ANSWER if addresses else NO_SUCH_NAME, 1, len(matching), 0, 0)
        answers = b"".join(struct.pack("!HHHIH", 0xC00C, asked, 1, 0, len(packed)) + packed for packed in matching)
        listener.sendto(head + query[12 : at + 5] + answers, self.client_address)
