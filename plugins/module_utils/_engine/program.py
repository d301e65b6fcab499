"""The agent-sandbox program as a resource: a zipapp of this package, with bytecode for a quick start."""

from __future__ import annotations

import importlib.util
import marshal
import os
import zipfile

from .._model import layout
from .._model.archives import PACKAGE, pack_sources, sources_digest
from .._model.errors import SandboxError
from .._model.host import HOST
from .._system.files import make_folders, unlink, write_atomically
from .files import attributes
from .reconcile import Resource, State
from .trees import OpenArchive

SHEBANG = f"#!{layout.PYTHON} -IS\n".encode()
UNCHECKED_HASH_HEADER = b"\1\0\0\0" + bytes(8)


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


class Program(Resource):
    key = HOST.program

    def __init__(self, archive: str, open_archive: OpenArchive) -> None:
        self.archive = archive
        self.open_archive = open_archive

    def observe(self) -> State | None:
        state = attributes(HOST.program)
        return state and {**state, "digest": installed_digest()}

    def desired(self) -> State:
        return {"type": "file", "owner": 0, "mode": "0755", "digest": self.archive}

    def apply(self, before: State | None) -> None:
        files = sources_of(self.open_archive(self.archive))
        if sources_digest(files) != self.archive:
            raise SandboxError("The agent-sandbox program was changed on its way here. Run the deploy again.")
        # Python never caches what it compiles from a zip. A Python of another version falls back to the source.
        for name, source in [item for item in files.items() if item[0].endswith(".py")]:
            code = compile(source, name, "exec", dont_inherit=True, optimize=2)
            files[f"{name}c"] = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH_HEADER + marshal.dumps(code)
        make_folders(os.path.dirname(HOST.program))
        write_atomically(HOST.program, SHEBANG + pack_sources(files), 0o755)

    def remove(self) -> None:
        unlink(HOST.program)
