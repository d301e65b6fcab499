"""Gives each allowed host name a fake IP address. The table is kept in a file, so it survives a restart."""

from __future__ import annotations

import os

from .._model.network.addresses import FAKE_IPS_V4, FAKE_IPS_V6, Address

SLOTS, SLOT_BYTES = 16384, 256
# The ranges' first addresses are the sandbox's own.
FIRST = 256


class FakeIps:
    def __init__(self, fd: int, slots: int = SLOTS) -> None:
        self._fd, self._max_slots = fd, slots
        offsets = range(0, os.fstat(fd).st_size, SLOT_BYTES)
        self._names = [os.pread(fd, SLOT_BYTES, at).rstrip(b"\0").decode("latin-1") for at in offsets]
        # Least recently used first.
        self._slots = {name: slot for slot, name in enumerate(self._names)}

    def address_of(self, name: str, version: int) -> Address:
        slot = self._slots.pop(name, None)
        if slot is None:
            slot = len(self._names) if len(self._names) < self._max_slots else self._slots.pop(next(iter(self._slots)))
            os.pwrite(self._fd, name.encode().ljust(SLOT_BYTES, b"\0"), slot * SLOT_BYTES)
            self._names[slot : slot + 1] = [name]
        self._slots[name] = slot
        return (FAKE_IPS_V4 if version == 4 else FAKE_IPS_V6)[FIRST + slot]

    def name_at(self, address: Address) -> str | None:
        slot = int(address) - int((FAKE_IPS_V4 if address.version == 4 else FAKE_IPS_V6).network_address) - FIRST
        if not 0 <= slot < len(self._names):
            return None
        name = self._names[slot]
        self._slots[name] = self._slots.pop(name, slot)
        return name
