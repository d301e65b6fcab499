"""`socket` and `signal` without their Python halves, whose imports take a third of the start of a run's client and of its stub.

Constants are plain numbers here, and a socket has no accept(), makefile() or `with`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    import socket
else:
    signal, socket = __import__("_signal"), __import__("_socket")

__all__ = ["signal", "socket"]
