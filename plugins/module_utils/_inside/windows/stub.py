"""The first process of a run. It has the agent's account and job already, so it can do only what the agent can."""

from __future__ import annotations

import contextlib
import importlib
import ntpath
import os
import shutil
import threading
from typing import TYPE_CHECKING

from ..._model.errors import SandboxError
from ..._model.windows import layout, sddl
from ..._model.windows.quoting import command_line
from ..._system.exits import NOT_EXECUTABLE, NOT_FOUND, OWN_FAILURE, print_error
from ..._system.windows import messages, processes
from ..._system.windows.host import FOLDERS, SHELL, own_command

if TYPE_CHECKING:
    from ..._model.windows.calls import StubConfig

EXTENSIONS = (".com", ".exe", ".bat", ".cmd")
# internetClient and privateNetworkClientServer. Without them nothing is reachable; the account's filters narrow them.
NETWORK_CAPABILITIES = ["S-1-15-3-1", "S-1-15-3-3"]
WINDOW_RIGHTS = 0xF01FF


def find_program(name: str, directory: str, search_path: str) -> str:
    """Search `search_path` for the program. Unlike Windows' own search, this skips the current folder."""
    folders = [directory] if ntpath.basename(name) != name else filter(None, search_path.split(";"))
    for folder in folders:
        for extension in ("",) if name.lower().endswith(EXTENSIONS) else EXTENSIONS:
            if os.path.isfile(path := ntpath.join(folder.strip('"'), name + extension)):
                return ntpath.normpath(path)
    raise FileNotFoundError(f"{name} was not found. If the host has it, add its folder to files.read and path")


def contain(agent: str, account: str) -> int:
    """Start the stub again in the account's AppContainer, before the config is read."""
    name = layout.container(account)
    package = layout.package_sid(name)
    desktop_access = sddl.Entry(True, "", WINDOW_RIGHTS, package)
    processes.prepare_container(name, package, lambda text: sddl.Descriptor(text).edited([desktop_access], []))
    program, *arguments = own_command("_stub")
    container = (package, [layout.capability_sid(agent), *NETWORK_CAPABILITIES])
    line = command_line(program, arguments, SHELL)
    return processes.start(*line, dict(os.environ), FOLDERS.system, (0, 1, 2), container=container).wait() or 0


def main() -> int:
    if not (message := messages.read(0)):
        return OWN_FAILURE
    config: StubConfig = messages.decode(message)
    variables = {**os.environ, **config["variables"]}
    _populate_home(config)
    keys, keyboard = os.pipe()
    console = processes.PseudoConsole(config["console"], keys, 1) if config["console"] else None
    name, *arguments = config["command"]
    try:
        program = find_program(name, config["directory"], variables.get("PATH", ""))
        line = command_line(program, arguments, SHELL)
        process = processes.start(*line, variables, config["directory"], console or (keys, 1, 2))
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


def _populate_home(config: StubConfig) -> None:
    """The stub does this rather than SYSTEM, because the agent may have put links in its home."""
    for folder in config["folders"]:
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
    if record := config["mirrors_record"]:
        _remove_old_mirrors(record, list(config["mirrors"]))
    for path, source in {**config["mirrors"], **dict.fromkeys(config["texts"])}.items():
        try:
            os.makedirs(ntpath.dirname(path), exist_ok=True)
            if source is None:
                with open(path, "wb") as file:
                    file.write(config["texts"][path].encode())
            elif not os.path.isdir(source):
                shutil.copyfile(source, path)
            elif not os.path.lexists(path):
                importlib.import_module("_winapi").CreateJunction(source, path)
        except OSError as error:
            print_error(f"{path} could not be put in place: {error}")


def _remove_old_mirrors(record: str, mirrors: list[str]) -> None:
    """Delete the copies and junctions of what the person has deleted since, or is no longer to be shown."""
    with contextlib.suppress(OSError):
        os.makedirs(ntpath.dirname(record), exist_ok=True)
        with open(record, "a+", encoding="utf-8", errors="replace") as file:
            file.seek(0)
            for path in set(file.read().splitlines()) - set(mirrors):
                with contextlib.suppress(OSError, ValueError):
                    os.unlink(path)
                    # An empty folder would be in the way of a junction.
                    os.removedirs(ntpath.dirname(path))
            file.truncate(0)
            file.write("".join(f"{path}\n" for path in mirrors))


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
