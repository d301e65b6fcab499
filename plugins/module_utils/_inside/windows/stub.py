"""The first process of a run. It already is the agent's account, in the agent's job, so it can do nothing that the agent could not."""

from __future__ import annotations

import contextlib
import importlib
import ntpath
import os
import shutil
import threading
from typing import Any

from ..._model.errors import SandboxError
from ..._model.windows import layout, sddl
from ..._model.windows.quoting import command_line
from ..._system.exits import NOT_EXECUTABLE, NOT_FOUND, OWN_FAILURE, print_error
from ..._system.windows import messages, processes
from ..._system.windows.host import FOLDERS, SHELL, own_command

EXTENSIONS = (".com", ".exe", ".bat", ".cmd")
# The account's filters decide what passes. Without these, not even a listed address would.
NETWORK_CAPABILITIES = ["S-1-15-3-1", "S-1-15-3-3"]
WINDOW_RIGHTS = 0xF01FF


def find_program(name: str, directory: str, search_path: str) -> str:
    """Unlike Windows' own search, this passes over the current folder."""
    folders = [directory] if ntpath.basename(name) != name else filter(None, search_path.split(";"))
    for folder in folders:
        for extension in ("",) if name.lower().endswith(EXTENSIONS) else EXTENSIONS:
            if os.path.isfile(path := ntpath.join(folder.strip('"'), name + extension)):
                return ntpath.normpath(path)
    raise FileNotFoundError(f"{name} was not found. If the host has it, add its folder to files.read and path")


def contain(agent: str, account: str) -> int:
    """Starts the stub again in the account's AppContainer, before any order is read."""
    name = layout.container(account)
    package = layout.package_sid(name)
    processes.prepare_container(
        name, package, lambda text: sddl.Descriptor(text).edited([sddl.Entry(True, "", WINDOW_RIGHTS, package)], [])
    )
    program, *words = own_command("_stub")
    container = (package, [layout.capability_sid(agent), *NETWORK_CAPABILITIES])
    return (
        processes.start(
            *command_line(program, words, SHELL), dict(os.environ), FOLDERS.system, (0, 1, 2), container=container
        ).wait()
        or 0
    )


def main() -> int:
    if not (message := messages.read(0)):
        return OWN_FAILURE
    orders = messages.decode(message)
    # The helper's own choices, such as HOME, hold for the command too.
    variables = {**os.environ, **orders["variables"]}
    _furnish(orders)
    keys, keyboard = os.pipe()
    console = processes.PseudoConsole(orders["console"], keys, 1) if orders["console"] else None
    name, *arguments = orders["command"]
    try:
        program = find_program(name, orders["directory"], variables.get("PATH", ""))
        process = processes.start(
            *command_line(program, arguments, SHELL), variables, orders["directory"], console or (keys, 1, 2)
        )
    except (OSError, SandboxError) as error:
        print_error(str(error))
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
    os.close(keys)
    threading.Thread(target=_pass_input, args=(keyboard, console), daemon=True).start()
    status = process.wait() or 0
    if console:
        # This writes out what is left on the screen.
        console.close()
    return status


def _furnish(orders: dict[str, Any]) -> None:
    """Done here, and not by SYSTEM, because the agent may have put links in its home."""
    for folder in orders["folders"]:
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
    for path, source in {**orders["mirrors"], **dict.fromkeys(orders["texts"])}.items():
        try:
            os.makedirs(ntpath.dirname(path), exist_ok=True)
            if source is None:
                with open(path, "wb") as file:
                    file.write(orders["texts"][path].encode())
            elif not os.path.isdir(source):
                shutil.copyfile(source, path)
            elif not os.path.lexists(path):
                importlib.import_module("_winapi").CreateJunction(source, path)
        except OSError as error:
            print_error(f"{path} could not be put in place: {error}")


def _pass_input(keyboard: int, console: processes.PseudoConsole | None) -> None:
    is_open = True
    while message := messages.read(0):
        # The command may have closed its input, and goes on all the same.
        with contextlib.suppress(OSError):
            if message[:1] == messages.RESIZE and console:
                console.resize(messages.decode(message))
            elif message == messages.INPUT and is_open:
                is_open = False
                os.close(keyboard)
            elif message[:1] == messages.INPUT and is_open:
                messages.write_all(keyboard, message[1:])
