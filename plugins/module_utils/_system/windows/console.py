"""The caller's own console, as a stream of UTF-8 and escape sequences. No agent ever gets a handle to it."""

from __future__ import annotations

import codecs
import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import byref

from . import api
from .api import DWORD, call

RAW_OUTPUT = api.ENABLE_PROCESSED_OUTPUT | api.ENABLE_VIRTUAL_TERMINAL_PROCESSING | api.DISABLE_NEWLINE_AUTO_RETURN


def _mode(fd: int) -> int | None:
    mode = DWORD()
    try:
        call("GetConsoleMode", api.handle_of(fd), byref(mode))
    except OSError:
        return None
    return mode.value


def is_console(fd: int) -> bool:
    """Unlike os.isatty(), this returns False for NUL."""
    return _mode(fd) is not None


@contextlib.contextmanager
def raw() -> Iterator[None]:
    with contextlib.ExitStack() as cleanup:
        for fd, mode in ((0, api.ENABLE_VIRTUAL_TERMINAL_INPUT), (1, RAW_OUTPUT)):
            cleanup.callback(call, "SetConsoleMode", api.handle_of(fd), _mode(fd))
            call("SetConsoleMode", api.handle_of(fd), mode)
        yield


def keys() -> Iterator[bytes]:
    """Yield what is typed, as UTF-8. It is read as UTF-16, since the console's UTF-8 code page drops non-ASCII keys."""
    buffer, count = ctypes.create_string_buffer(8192), DWORD()
    decoder = codecs.getincrementaldecoder("utf-16-le")("replace")
    while True:
        call("ReadConsoleW", api.handle_of(0), buffer, len(buffer) // 2, byref(count), None)
        if text := decoder.decode(buffer.raw[: 2 * count.value]):
            yield text.encode()


class Screen:
    def __init__(self, fd: int) -> None:
        self._handle, self._decoder = api.handle_of(fd), codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: bytes) -> None:
        text, count = self._decoder.decode(data).encode("utf-16-le"), DWORD()
        while text:
            call("WriteConsoleW", self._handle, text, len(text) // 2, byref(count), None)
            text = text[2 * count.value :]
