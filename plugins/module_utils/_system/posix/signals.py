"""What a process needs in order to stand for a command that runs elsewhere."""

from __future__ import annotations

import os

from .raw_modules import signal

FORWARDED_SIGNALS = (
    signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGABRT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM,
    signal.SIGTERM, signal.SIGCONT, signal.SIGTSTP, signal.SIGURG, signal.SIGWINCH,
    *((signal.SIGPWR, *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)) if hasattr(signal, "SIGPWR") else ()),
)  # fmt: skip


def imitate(status: int) -> int:
    """Die of the signal in a wait status, or return its exit status."""
    if not os.WIFSIGNALED(status):
        return os.WEXITSTATUS(status)
    import resource

    number = os.WTERMSIG(status)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        os.kill(os.getpid(), number)
    except (OSError, ValueError):
        pass
    return 128 + number
