"""The helper's named pipe. Python's own connection class does the overlapped reading and writing."""

from __future__ import annotations

import importlib
import time
from ctypes import byref
from typing import Protocol

from . import api, security
from .api import DWORD, call

# Only administrators can make a pipe under this prefix, so nobody can impersonate the helper.
NAME = r"\\.\pipe\ProtectedPrefix\Administrators\agent-sandbox"
# Whoever has signed in may talk to it, but not add an instance of their own.
ACCESS = "D:(A;;FA;;;SY)(A;;FA;;;BA)(A;;0x12019b;;;AU)"
BUFFER_BYTES = 1 << 16


class Pipe(Protocol):
    """What we use of multiprocessing's PipeConnection, which exists only on Windows."""

    def send_bytes(self, data: bytes, /) -> None: ...
    def recv_bytes(self, longest: int | None = None, /) -> bytes: ...
    def poll(self, seconds: float, /) -> bool: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...


def _wrap(handle: int) -> Pipe:
    pipe: Pipe = importlib.import_module("multiprocessing.connection").PipeConnection(handle)
    return pipe


class Listener:
    def __init__(self) -> None:
        self._waiting = self._instance(api.FILE_FLAG_FIRST_PIPE_INSTANCE)

    @staticmethod
    def _instance(flags: int = 0) -> int:
        kind = api.PIPE_TYPE_MESSAGE | api.PIPE_READMODE_MESSAGE | api.PIPE_REJECT_REMOTE_CLIENTS
        mode = api.PIPE_ACCESS_DUPLEX | api.FILE_FLAG_OVERLAPPED | flags
        with security.attributes(ACCESS) as given:
            limits = api.PIPE_UNLIMITED_INSTANCES, BUFFER_BYTES, BUFFER_BYTES
            return int(call("CreateNamedPipeW", NAME, mode, kind, *limits, 0, given))

    def accept(self) -> Pipe:
        handle = self._waiting
        pipe = _wrap(handle)
        try:
            importlib.import_module("_winapi").ConnectNamedPipe(handle, overlapped=True).GetOverlappedResult(True)
        except OSError as error:
            # The caller has come and gone. Reading from it will say so.
            if api.error_code(error) != api.ERROR_NO_DATA:
                raise
        finally:
            self._waiting = self._instance()
        return pipe


def caller_pid(pipe: Pipe) -> int:
    call("GetNamedPipeClientProcessId", pipe.fileno(), byref(pid := DWORD()))
    return pid.value


def connect() -> Pipe:
    """Connect to the helper. Raise FileNotFoundError if it is not running."""
    access, deadline = api.GENERIC_READ | api.FILE_WRITE_DATA | api.FILE_WRITE_ATTRIBUTES, time.monotonic() + 30
    while True:
        try:
            handle = call("CreateFileW", NAME, access, 0, None, api.OPEN_EXISTING, api.FILE_FLAG_OVERLAPPED, None)
        except OSError as error:
            if api.error_code(error) != api.ERROR_PIPE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            call("SetNamedPipeHandleState", handle, byref(DWORD(api.PIPE_READMODE_MESSAGE)), None, None)
            return _wrap(handle)
