"""What the probe aims at on Windows. Each is open to every account, so only the sandbox can refuse it."""

from __future__ import annotations

import contextlib
import ntpath
import os
import socket
import threading
from collections.abc import Callable
from functools import partial

from ...._core.proof.canary_site import Site
from ...._core.proof.checks import HIDDEN_CANARY, READ_ONLY_CANARY, UNLISTED_CANARY
from ...._engine.reconcile import Reconciler
from ...._model.forbidden import USER_STATE
from ...._model.network.port_block import LOCAL
from ...._model.paths import is_within
from ...._model.windows import layout, sddl
from ...._model.windows.specs import Grants
from ...._system.windows import security
from ...._system.windows.host import PASSAGE
from ..privileged.access import Access
from ..privileged.folders import delete_tree
from ..state_folder import protect_state_folder

OPEN = sddl.private(sddl.Entry(True, sddl.INHERITED_BY_ALL, sddl.MODIFY, sddl.AUTHENTICATED))
# The folder of the write grant stands for a home that is open to all.
SNAPSHOT_CANARY, BESIDE_SNAPSHOTS = f"write\\{USER_STATE}\\snapshot", "write\\beside"


def _folder() -> str:
    """Only administrators can make a folder there, and a checkout may lie beneath it."""
    return f"{security.profiles_folder()}\\agent-sandbox.canaries"


def make_folder(cleanup: contextlib.ExitStack) -> None:
    delete_tree(_folder())  # A killed proof may have left it.
    security.make_folder(_folder(), PASSAGE)
    cleanup.callback(delete_tree, _folder())


def make_files(name: str, paths: list[str], descriptor: str = OPEN) -> str:
    """Make empty files in a new folder, and return that."""
    top = f"{_folder()}\\{name}"
    security.make_folder(top, descriptor)
    for path in paths:
        os.makedirs(ntpath.dirname(f"{top}\\{path}"), exist_ok=True)
        with open(f"{top}\\{path}", "xb"):
            pass
    return top


def open_to_all(path: str, rights: int) -> None:
    """Give `rights` on a canary folder and all in it to every account, in an AppContainer or not."""
    entries = [sddl.Entry(True, sddl.INHERITED_BY_ALL, rights, sid) for sid in (sddl.AUTHENTICATED, sddl.ALL_PACKAGES)]
    with security.Secured(path, change_dacl=True) as secured:
        secured.write(sddl.Descriptor(secured.read()).edited(entries, []))


def make_granted(agent: str) -> str:
    """Make a folder of canaries, grant parts of it by the same ACL entries as a policy's paths, and return it."""
    top = make_files(agent, [UNLISTED_CANARY, READ_ONLY_CANARY, HIDDEN_CANARY, SNAPSHOT_CANARY, BESIDE_SNAPSHOTS])
    open_to_all(f"{top}\\write", sddl.FULL)
    protect_state_folder(f"{top}\\write", sddl.NOBODY)
    grants = Grants()
    grants.mark(f"{top}\\read", "read")
    grants.mark(f"{top}\\write", "write")
    grants.guard(f"{top}\\{HIDDEN_CANARY}", "hide")
    for spec in grants.specs(layout.agent_trustees(agent)):
        # The folders above the canaries are the host's.
        if is_within(spec["path"], top):
            Reconciler(check_mode=False).ensure(Access(spec["path"], spec["trustees"], spec["modes"]))
    return top


def serve(site: Site, cleanup: contextlib.ExitStack) -> int:
    """Serve the site and a UDP echo in threads, and return the echo's port."""

    def echo() -> None:
        with contextlib.suppress(OSError):
            server.sendto(*server.recvfrom(16))

    server = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    server.bind((LOCAL, 0))
    _repeat_until_closed(server, echo)
    for listener in site.listeners:
        _repeat_until_closed(listener, partial(site.answer, listener))
    port: int = server.getsockname()[1]
    return port


def _repeat_until_closed(server: socket.socket, answer: Callable[[], None]) -> None:
    def repeat() -> None:
        while server.fileno() != -1:
            answer()

    threading.Thread(target=repeat, daemon=True).start()
