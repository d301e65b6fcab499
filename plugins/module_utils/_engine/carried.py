"""Imports the host's code from sources that a module carries as data.

Were the module to import that code, Ansible would parse all of it on the controller, and Python would compile it twice on
the host, for every call. That took half of a deploy that changes nothing.
"""

from __future__ import annotations

import base64
import importlib.util
import json
import marshal
import os
import sys
import zipfile
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType

PYC_HEADER_LENGTH = 16


def encode(sources: dict[str, bytes]) -> str:
    return base64.b64encode(zlib.compress(json.dumps({name: text.decode() for name, text in sources.items()}).encode(), 1)).decode()


def make_importable(encoded: str, installed_program: str) -> None:
    sources = {name: text.encode() for name, text in json.loads(zlib.decompress(base64.b64decode(encoded))).items()}
    sys.meta_path.insert(0, _Importer(sources, _bytecode_for(sources, installed_program)))


def _bytecode_for(sources: dict[str, bytes], program: str) -> dict[str, bytes]:
    """From the installed program, for those files that it has unchanged, if root alone can have written it."""
    try:
        with open(program, "rb") as file:
            found = os.fstat(file.fileno())
            if found.st_uid != 0 or found.st_mode & 0o022:
                return {}
            archive = zipfile.ZipFile(file)
            compiled = {name: archive.read(f"{name}c") for name in archive.namelist() if name in sources and archive.read(name) == sources[name]}
    except (OSError, KeyError, zipfile.BadZipFile):
        return {}
    return {name: code[PYC_HEADER_LENGTH:] for name, code in compiled.items() if code.startswith(importlib.util.MAGIC_NUMBER)}


class _Importer:
    def __init__(self, sources: dict[str, bytes], bytecode: dict[str, bytes]) -> None:
        self._sources, self._bytecode = sources, bytecode

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in self._sources:
                return ModuleSpec(name, self, origin=file, is_package=file.endswith("/__init__.py"))  # type: ignore[arg-type]
        return None

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = str(module.__spec__ and module.__spec__.origin)
        code = marshal.loads(self._bytecode[file]) if file in self._bytecode else compile(self._sources[file], file, "exec", dont_inherit=True)
        exec(code, module.__dict__)
