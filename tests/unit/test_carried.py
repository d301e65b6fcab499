"""A module runs the sources that it carries, whatever the installed program holds."""

from __future__ import annotations

import importlib.util
import marshal
import os
import sys

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine import carried
from ansible_collections.aiagent.sandbox.plugins.module_utils._host.program import UNCHECKED_HASH_HEADER, pack

SOURCES = {"carried_package/__init__.py": b"from .inner import ORIGIN", "carried_package/inner.py": "ORIGIN = 'carried é'".encode()}
BYTECODE = UNCHECKED_HASH_HEADER + marshal.dumps(compile("ORIGIN = 'installed'", "inner.py", "exec"))
INSTALLED = {"carried_package/inner.py": SOURCES["carried_package/inner.py"], "carried_package/inner.pyc": importlib.util.MAGIC_NUMBER + BYTECODE}


@pytest.fixture
def origin(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))

    def load(content, mode=0o755, owner=0):
        if content is not None:
            (tmp_path / "program").write_bytes(content)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fstat", lambda _fd: os.stat_result((mode, 0, 0, 0, owner, 0, 0, 0, 0, 0)))
            carried.make_importable(carried.encode(SOURCES), str(tmp_path / "program"))
        return importlib.import_module("carried_package").ORIGIN

    yield load
    for name in ("carried_package", "carried_package.inner"):
        del sys.modules[name]


def test_the_bytecode_of_an_unchanged_file_is_used(origin):
    assert origin(pack(INSTALLED)) == "installed"


@pytest.mark.parametrize(
    "program",
    [
        pytest.param({"content": None}, id="missing"),
        pytest.param({"content": b"#!/bin/sh\n"}, id="foreign"),
        pytest.param({"content": pack(INSTALLED).replace(b"installed", b"damaged!!")}, id="damaged"),
        pytest.param({"content": pack({**INSTALLED, "carried_package/inner.py": b"older"})}, id="another release"),
        pytest.param({"content": pack({**INSTALLED, "carried_package/inner.pyc": b"\0\0\r\n" + BYTECODE})}, id="another Python"),
        pytest.param({"content": pack(INSTALLED), "mode": 0o775}, id="writable by others"),
        pytest.param({"content": pack(INSTALLED), "owner": 1000}, id="not root's"),
    ],
)
def test_any_other_is_passed_over(origin, program):
    assert origin(**program) == "carried é"
