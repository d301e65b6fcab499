"""Installs a compiled seccomp filter. The stub imports this at every start, so it imports little."""

from __future__ import annotations

import ctypes
import os

SET_SECCOMP, SET_NO_NEW_PRIVILEGES = 22, 38
FILTER_MODE, INSTRUCTION_BYTES = 2, 8

_prctl = ctypes.CDLL(None, use_errno=True).prctl


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def install(program: bytes) -> None:
    """Apply the filter to this process and to everything that it starts."""
    described = ctypes.byref(_Program(len(program) // INSTRUCTION_BYTES, program))
    for option, first, second in ((SET_NO_NEW_PRIVILEGES, 1, None), (SET_SECCOMP, FILTER_MODE, described)):
        if _prctl(option, ctypes.c_ulong(first), second, None, None):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
