"""The client of `run` and `exec`, which makes a command behave as if it ran bare. It needs no privilege."""

from __future__ import annotations

import os
import sys

from .._model.errors import SandboxError
from .._model.host import HOST
from .._system.exits import NOT_FOUND, TIMED_OUT, print_error
from .._system.posix import wire
from .._system.posix.raw_modules import signal, socket, to_json
from .._system.posix.signals import FORWARDED_SIGNALS, imitate
from . import setting
from .posix_streams import Streams, fill_closed_streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._model.messages import Call, CallOptions, ProgramHint, Reply, Verb


def encode_call(call: Call) -> bytes:
    """Send each byte of the arguments as it is. As ASCII escapes, a long command line could pass the helper's limit."""
    return wire.frame(to_json(call, ascii_only=False))


def _as_utf8(text: str) -> str:
    return os.fsencode(text).decode(errors="surrogateescape")


def call_helper(
    verb: Verb, agent: str, words: list[str], options: CallOptions | None = None
) -> tuple[socket.socket, Any, list[int]]:
    """Return the connection, and the helper's first answer with its descriptors."""
    try:
        directory = os.getcwd()
    except OSError:
        directory = ""
    os.umask(umask := os.umask(0o077))
    call: Call = {
        "verb": verb,
        "agent": agent,
        "argv": list(map(_as_utf8, words)),
        "directory": _as_utf8(directory),
        "umask": umask,
        "terminals": (os.isatty(0), os.isatty(1), os.isatty(2)),
        "variables": {name: _as_utf8(os.environ[name]) for name in wire.CALLERS_VARIABLES if os.environ.get(name)},
    }
    call.update(options or {})  # type: ignore[typeddict-item]
    if verb != "query":
        call["variables"].update(setting.describe(os.environ))
    channel = socket.socket(socket.AF_UNIX)
    try:
        channel.connect(f"{HOST.runtime}.sock")
        try:
            channel.sendall(encode_call(call))
        except OSError:
            pass  # The helper may refuse without reading the call, and its reason is then waiting.
        answer, descriptors = wire.receive(channel)
    except (OSError, EOFError):
        message = "the helper does not answer. Deploy again, or have an administrator look at its log."
        raise SandboxError(message, "helper-unreachable") from None
    _report(answer)
    return channel, answer, descriptors


def _report(reply: Reply) -> None:
    """Print the reply's notes, and raise its refusal."""
    for note in reply.get("notes", ()):
        print_error(note)
    if "refused" in reply:
        raise SandboxError(reply["refused"], reply["code"])


def ask_helper(words: list[str]) -> dict[str, Any]:
    answer: dict[str, Any] = call_helper("query", "", words)[1]
    return answer


def run_in_foreground(verb: str, agent: str, words: list[str], in_checkout: bool = False) -> int:
    """Return the command's exit status, or die of the signal that killed it."""
    options: CallOptions = {}
    if in_checkout:
        options = {"checkout": True, "unattended": True}
    elif os.geteuid() == 0 and not os.isatty(0):
        options = {"unattended": True}
    status, timed_out = run_to_end("run" if verb == "run" else "exec", agent, words, options)
    return TIMED_OUT if timed_out else imitate(signal.SIGKILL if status is None else status)


def run_to_end(verb: Verb, agent: str, words: list[str], options: CallOptions) -> tuple[int | None, bool]:
    """Return the command's wait status, which is None if the whole sandbox was killed, and whether it timed out."""
    fill_closed_streams()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    program_changed_at = os.stat(sys.argv[0]).st_ctime_ns
    first: Reply
    channel, first, masters = call_helper(verb, agent, words, options)
    renewal = None
    if first.get("renews_keys"):
        from .key_renewal_child import RenewalChild

        renewal = RenewalChild(agent)
    streams = Streams(masters[0] if masters else None)
    try:
        if streams.terminal:
            streams.terminal.take_keyboard()
        # Blocked for now, so that no forwarded signal's byte gets ahead of the byte that carries the streams.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED_SIGNALS)
        _forward_signals(channel, streams)
        wire.send_descriptors(channel, b"\0", streams.inner_ends)
        streams.handed_over()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        # Not earlier, since start time counts. Not later, since an upgrade may replace the file that it is read from.
        from .refused_hosts import summary

        last = _wait(channel, streams)
    finally:
        streams.finish()
    if renewal:
        renewal.finish()
    status, timed_out = last.get("status"), last.get("timed_out", False)
    if timed_out:
        print_error(f"the run was ended, because it took longer than the timeout in the policy of {agent}.")
    elif status is None:
        print_error("the whole sandbox was killed, by an administrator or at its memory limit.")
    elif status == NOT_FOUND << 8 and "hint" in first and _is_installed(program_changed_at):
        _explain_missing(agent, first["hint"])
    if (refusals := next_reply(channel).get("refusals")) and (note := summary(agent, *refusals)):
        print_error(note)
    if error := streams.lost_output():
        raise SandboxError(f"the command's output could not be written: {error}.")
    return status, timed_out


def next_reply(channel: socket.socket) -> Reply:
    try:
        reply: Reply = wire.receive(channel)[0]
    except (OSError, EOFError):
        return {}
    _report(reply)
    return reply


def _forward_signals(channel: socket.socket, streams: Streams) -> None:
    def forward(number: int, _frame: object) -> None:
        if streams.terminal and number in (signal.SIGWINCH, signal.SIGCONT):
            streams.terminal.resize()
            streams.terminal.take_keyboard()
            if number == signal.SIGWINCH:
                return  # The inner terminal sends its own.
        try:
            channel.send(bytes([number]))
        except OSError:
            pass

    for number in FORWARDED_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, forward)


def _wait(channel: socket.socket, streams: Streams) -> Reply:
    """Return the reply with the command's last status. The agent could forge that, but it chooses its status anyway."""
    while True:
        if not streams.pump_until_readable(channel.fileno()):
            # The terminal has closed, and the command has had time to end. The run ends with this process.
            os._exit(imitate(signal.SIGHUP))
        reply = next_reply(channel)
        if (status := reply.get("status")) is None or not os.WIFSTOPPED(status):
            return reply
        streams.flush()
        if os.WSTOPSIG(status) != signal.SIGSTOP or streams.terminal:
            _suspend(whole_job=bool(streams.terminal))


def _suspend(whole_job: bool) -> None:
    """Stop as the command did, so that the caller's shell gets its prompt back."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(0 if whole_job else os.getpid(), signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)
    # With no shell to resume it, the kernel drops that signal, and the command must go on too.
    signal.raise_signal(signal.SIGCONT)


def _is_installed(changed_at: int) -> bool:
    """Return True if the program's file is still the one that this process runs, so that more can be imported."""
    try:
        return os.stat(sys.argv[0]).st_ctime_ns == changed_at
    except OSError:
        return False


def _explain_missing(agent: str, hint: ProgramHint) -> None:
    from .._system.program_hints import lines_to_add

    if lines := lines_to_add(**hint):
        heading = f"to use your own {hint['program']}, have this added to the policy of {agent}:"
        print_error("\n    ".join([heading, *lines]))
