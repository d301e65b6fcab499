"""The exit statuses that the program keeps for itself, and how it reports an error. Every run imports this."""

from __future__ import annotations

import os

# As with env(1) and `docker run`.
OWN_FAILURE, NOT_EXECUTABLE, NOT_FOUND = 125, 126, 127
# As with timeout(1).
TIMED_OUT = 124


def print_error(message: str) -> None:
    # Paths and errors can come from an agent, and must not steer the terminal.
    text = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
    try:
        os.write(2, f"agent-sandbox: {text}\n".encode())
    except OSError:
        return  # The exit status still tells.


def exit_status(wait_status: int | None) -> int | None:
    """Return a wait status as a shell shows it."""
    if wait_status is None:
        return None
    return 128 + os.WTERMSIG(wait_status) if os.WIFSIGNALED(wait_status) else os.WEXITSTATUS(wait_status)
