"""`socket`, `signal` and `json` without their Python halves, for a run's client and its stub.

Those halves import `enum` and `re`, which would take a third of the start time. Constants are plain numbers here, and
a socket has no accept(), makefile() or `with`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    import socket
    from typing import Any
else:
    signal, socket = __import__("_signal"), __import__("_socket")
_json = __import__("_json")

__all__ = ["from_json", "signal", "socket", "to_json"]


class _DecoderOptions:
    """The attributes of a json.JSONDecoder that the scanner reads."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_int, parse_float, parse_constant = int, float, float


def _refuse(value: object) -> None:
    raise TypeError(f"{type(value).__name__} has no form in JSON")


def to_json(value: object, ascii_only: bool = True) -> bytes:
    """Lone surrogates stand for bytes that are not UTF-8. They become escapes or, without `ascii_only`, those bytes."""
    quote = _json.encode_basestring_ascii if ascii_only else _json.encode_basestring
    # As json.JSONEncoder passes them: markers, default, quote, indent, separators, sort_keys, skipkeys, allow_nan.
    encoder = _json.make_encoder(None, _refuse, quote, None, ":", ",", False, False, False)
    return "".join(encoder(value, 0)).encode(errors="surrogateescape")


def from_json(data: bytes) -> Any:
    """Decode one value with no space around it. Raise ValueError for anything else."""
    text = data.decode()
    try:
        value, end = _json.make_scanner(_DecoderOptions)(text, 0)
    except (StopIteration, RecursionError, SystemError):
        # Python 3.10 and 3.11 raise SystemError for bad syntax unless `json` is loaded.
        raise ValueError("not JSON") from None
    if end != len(text):
        raise ValueError("not JSON")
    return value
