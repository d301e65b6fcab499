"""Root's end of a sandbox that systemd has started and that waits to be admitted.

The service, every run and the probe all pass through here.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import socket
import struct
from collections.abc import Iterable, Sequence

from ..._engine.commands import output, run
from ..._engine.errors import SandboxError
from .. import layout
from ..manifest import Plan, runtime_folder
from . import guard, handshake
from .guard import Fact, Launch, Process

START_SECONDS = 120
ROUTINE_LINE = re.compile(r"^(Start|Stopp|Finished|Listening|Closed|\{)|: (Deactivated|Scheduled restart|Consumed)")


class Sandbox:
    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.pid: int = struct.unpack("3i", channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        self._handle = -1

    @classmethod
    def start(cls, plan: Plan, purpose: str, slice_unit: str) -> Sandbox:
        """Starts a transient unit with the settings that the service's unit file has."""
        serial = os.urandom(4).hex()
        unit = layout.transient_unit(plan["name"], purpose, plan["generation"], serial)
        address = os.path.join(runtime_folder("waiting"), serial)
        settings = [*plan["launch"]["needs"], *plan["launch"]["settings"], ("Slice", slice_unit), *layout.channel_settings(address)]
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            try:
                listener.listen()
                listener.settimeout(START_SECONDS)
                done = run(
                    "systemd-run", "--quiet", "--collect", f"--unit={unit}", f"--description=Agent {plan['name']} ({purpose})",
                    *(f"--property={key}={value}" for key, value in settings), "--", *plan["launch"]["stub"], check=False,
                )  # fmt: skip
                sandbox = None if done.returncode else cls(listener.accept()[0])
            finally:
                os.unlink(address)
        if not sandbox or not sandbox.greet():
            cause = (
                last_words(unit, layout.network_unit(plan["name"]), layout.gateway_unit(plan["name"], "socket"))
                or done.stderr.decode(errors="replace").strip()
            )
            raise SandboxError(f"systemd could not build the sandbox: {cause}")
        return sandbox

    def greet(self) -> bool:
        """Whether the stub came up. From here on its fence is complete."""
        self.channel.settimeout(START_SECONDS)
        words = self.channel.recv(64).split()
        self.channel.settimeout(None)
        if words[:1] != [b"ready"]:
            return False
        self.is_filtered = words[1:] == [b"filtered"]
        self._handle = os.pidfd_open(self.pid)
        self.process = Process(self.pid)
        return True

    def fence_facts(self, launch: Launch) -> list[Fact]:
        return [*guard.process_facts(self.process, launch), *guard.fresh_facts(self.process), guard.filter_fact(self.is_filtered)]

    def require_fence(self, launch: Launch) -> None:
        require([*self.fence_facts(launch), *guard.membership_facts(self.process, launch), *guard.limit_facts(launch)])

    def release(self, argv: Sequence[str | bytes], variables: dict[str, str], directory: str, streams: Sequence[int] = ()) -> None:
        """Starts the command. Strings from the plan are UTF-8 in any locale; the caller's own words come as bytes."""
        environment = {name.encode(): value.encode() for name, value in variables.items()}
        words = [word.encode() if isinstance(word, str) else word for word in argv]
        handshake.send(self.channel, {"argv": words, "environment": environment, "directory": directory}, streams)

    def refuse(self, cause: str) -> None:
        with contextlib.suppress(OSError):
            handshake.send(self.channel, {"refused": cause})

    def end(self) -> None:
        """The agent shares the stub's account and can freeze it, so a stub that stays is killed."""
        self.channel.close()
        if not select.select([self._handle], [], [], 1)[0]:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._handle, signal.SIGKILL)
        os.close(self._handle)


def require(facts: Iterable[Fact]) -> None:
    if broken := [f"{fact.control}: {fact}" for fact in facts if not fact.holds]:
        raise SandboxError(f"the fence is incomplete. {'; '.join(broken)}.")


def last_words(*units: str) -> str:
    """Why a unit did not start. systemd tells only the journal."""
    run("journalctl", "--sync", check=False)
    # Older versions take --lines beside --since for the first lines, not the last.
    lines = output("journalctl", "--quiet", "--output=cat", "--since=-1min", *(f"--unit={unit}" for unit in units), check=False).splitlines()
    return " ".join(dict.fromkeys(line for line in lines[-10:] if not ROUTINE_LINE.search(line)))
