"""What the probe aims at. Each is open to every account, so that only the fence can refuse it."""

from __future__ import annotations

import contextlib
import ntpath
import os
import socket
import threading
from collections.abc import Iterator

from ...._core.proof.canary_site import Site
from ...._model.network.port_block import LOCAL
from ...._model.windows import sddl
from ...._system.windows import security
from ...._system.windows.host import PASSAGE
from ..privileged.folders import delete_tree

OPEN = sddl.private(sddl.Entry(True, sddl.INHERITED_BY_ALL, sddl.MODIFY, sddl.AUTHENTICATED))


def open_to_all(path: str, rights: int) -> None:
    """Give `rights` on a canary folder and all in it to every account, in an AppContainer or not."""
    entries = [sddl.Entry(True, sddl.INHERITED_BY_ALL, rights, sid) for sid in (sddl.AUTHENTICATED, sddl.ALL_PACKAGES)]
    with security.Secured(path, change_dacl=True) as secured:
        secured.write(sddl.Descriptor(secured.read()).edited(entries, []))


def _folder() -> str:
    """Only administrators can make one there, and a checkout may lie beneath it."""
    return f"{security.profiles_folder()}\\agent-sandbox.canaries"


def make_files(name: str, paths: list[str], descriptor: str = OPEN) -> str:
    """Returns their folder, which is new."""
    top = f"{_folder()}\\{name}"
    security.make_folder(top, descriptor)
    for path in paths:
        os.makedirs(ntpath.dirname(f"{top}\\{path}"), exist_ok=True)
        with open(f"{top}\\{path}", "xb"):
            pass
    return top


@contextlib.contextmanager
def canary_site() -> Iterator[Site]:
    """Also makes the folder for canary files, and takes away what a killed probe left."""
    with contextlib.ExitStack() as cleanup:
        delete_tree(_folder())
        security.make_folder(_folder(), PASSAGE)
        cleanup.callback(delete_tree, _folder())
        site = Site([cleanup.enter_context(socket.create_server((LOCAL, 0))) for _port in range(2)])
        for listener in site.listeners:
            threading.Thread(target=_answer, args=(site, listener), daemon=True).start()
        yield site


@contextlib.contextmanager
def datagram_echo() -> Iterator[int]:
    def echo() -> None:
        while server.fileno() != -1:
            with contextlib.suppress(OSError):
                server.sendto(*server.recvfrom(16))

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((LOCAL, 0))
        threading.Thread(target=echo, daemon=True).start()
        yield server.getsockname()[1]


def _answer(site: Site, listener: socket.socket) -> None:
    while listener.fileno() != -1:
        site.answer(listener)
