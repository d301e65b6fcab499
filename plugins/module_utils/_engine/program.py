"""The agent-sandbox program as a resource: a zipapp of this package, with bytecode for a quick start."""

from __future__ import annotations

import importlib.util
import marshal
import os
import subprocess
import sys
import zipfile

from .._model import layout
from .._model.archives import PACKAGE, pack_sources, sources_digest
from .._model.errors import SandboxError
from .._model.host import HOST, SYSTEM
from .._system.commands import error_output
from .._system.files import make_folders, unlink, write_atomically
from .files import attributes
from .reconcile import Resource, State
from .trees import OpenArchive

SHEBANG = f"#!{layout.PYTHON} -IS\n".encode()
# The Python that runs the program. Ansible may have chosen another for itself, such as python3.12 on RHEL 9.
PYTHON = sys.executable if SYSTEM == "Windows" else layout.PYTHON
# Turns sources into .pyc files whose header says that the source need not be checked. Every Python reads marshal's
# version 2.
COMPILER = """
import importlib.util, marshal, sys
header = importlib.util.MAGIC_NUMBER + bytes([1]) + bytes(11)
compiled = {
    name + "c": header + marshal.dumps(compile(source, name, "exec", dont_inherit=True, optimize=2))
    for name, source in marshal.load(sys.stdin.buffer).items()
}
marshal.dump(compiled, sys.stdout.buffer, 2)
"""
MAGIC_BYTES = 4


def sources_of(archive: zipfile.ZipFile) -> dict[str, bytes]:
    return {name: archive.read(name) for name in archive.namelist() if not name.endswith(".pyc")}


def installed_digest() -> str | None:
    """Return the digest of the installed program's sources, or None if the file is missing or is not ours."""
    try:
        with zipfile.ZipFile(HOST.program) as archive:
            sources = sources_of(archive)
    except (OSError, zipfile.BadZipFile):
        return None
    return sources_digest(sources) if f"{PACKAGE}/__init__.py" in sources else None


def compile_sources(sources: dict[str, bytes]) -> dict[str, bytes]:
    done = subprocess.run(
        [PYTHON, "-ISBc", COMPILER], input=marshal.dumps(sources, 2), capture_output=True, check=False
    )
    if done.returncode:
        raise SandboxError(f"{PYTHON} cannot compile the agent-sandbox program: {error_output(done)}")
    compiled: dict[str, bytes] = marshal.loads(done.stdout)
    return compiled


def has_usable_bytecode() -> bool:
    """Return False if the installed bytecode is for another Python, as it is after an upgrade of the system."""
    try:
        with zipfile.ZipFile(HOST.program) as archive:
            installed = archive.read(f"{PACKAGE}/__init__.pyc")[:MAGIC_BYTES]
        # This spares the usual host the start of another Python.
        if os.path.samefile(PYTHON, sys.executable):
            return installed == importlib.util.MAGIC_NUMBER
        return installed == compile_sources({"empty.py": b""})["empty.pyc"][:MAGIC_BYTES]
    except (OSError, KeyError, zipfile.BadZipFile):
        return False


class Program(Resource):
    key = HOST.program

    def __init__(self, archive: str, open_archive: OpenArchive) -> None:
        self.archive = archive
        self.open_archive = open_archive

    def observe(self) -> State | None:
        state = attributes(HOST.program)
        return state and {**state, "digest": installed_digest(), "bytecode": has_usable_bytecode()}

    def desired(self) -> State:
        return {"type": "file", "owner": 0, "mode": "0755", "digest": self.archive, "bytecode": True}

    def fault(self) -> str | None:
        """Without bytecode for the host's Python, the program runs from its source and only starts more slowly."""
        return self._drift_from({field: value for field, value in self.desired().items() if field != "bytecode"})

    def apply(self, before: State | None) -> None:
        files = sources_of(self.open_archive(self.archive))
        if sources_digest(files) != self.archive:
            raise SandboxError("The agent-sandbox program was changed on its way here. Run the deploy again.")
        # Python never caches what it compiles from a zip. A Python of another version falls back to the source.
        files.update(compile_sources({name: source for name, source in files.items() if name.endswith(".py")}))
        make_folders(os.path.dirname(HOST.program))
        write_atomically(HOST.program, SHEBANG + pack_sources(files), 0o755)

    def remove(self) -> None:
        unlink(HOST.program)
