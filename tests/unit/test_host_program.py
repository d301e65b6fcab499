"""Which copy of the program the module host_program runs as root. Ansible and the owner of the file are fakes."""

from __future__ import annotations

import base64
import importlib.util
import io
import json
import marshal
import os
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.aiagent.sandbox.plugins.modules import host_program

# Its call replaces the installed program, and only then imports another module.
CALLS = b"""
import os
def answer(module, name, arguments):
    os.replace(arguments["replacement"], module.params["installed"])
    from .. import late
    module.imported = late.ORIGIN
"""
SOURCES = {
    "agent_sandbox/__init__.py": b"",
    "agent_sandbox/_cli/__init__.py": b"",
    "agent_sandbox/_cli/ansible_calls.py": CALLS,
    "agent_sandbox/late.py": b"ORIGIN = 'checked'",
}
BYTECODE = {"agent_sandbox/unused.pyc": b"sound bytecode"}


def packed(files: dict[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.fixture
def installed(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    def as_roots(fd: int) -> SimpleNamespace:
        return SimpleNamespace(st_uid=0, st_mode=os.fstat(fd).st_mode)

    monkeypatch.setattr(host_program, "os", SimpleNamespace(fstat=as_roots))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    path = tmp_path / "agent-sandbox"
    path.write_bytes(packed({**SOURCES, **BYTECODE}))
    path.chmod(0o755)
    yield path
    for name in [name for name in sys.modules if name.partition(".")[0] == "agent_sandbox"]:
        del sys.modules[name]


def test_an_installed_program_with_the_same_sources_is_used(installed: Path) -> None:
    assert host_program.choose_program(str(installed), SOURCES) == {**SOURCES, **BYTECODE}


def test_one_with_other_sources_is_not(installed: Path) -> None:
    sent = {**SOURCES, "agent_sandbox/late.py": b""}
    assert host_program.choose_program(str(installed), sent) == sent


def test_one_that_others_may_write_is_not(installed: Path) -> None:
    installed.chmod(0o775)
    assert host_program.choose_program(str(installed), SOURCES) == SOURCES


def test_one_with_damaged_bytecode_is_not(installed: Path) -> None:
    installed.write_bytes(installed.read_bytes().replace(b"sound bytecode", b"wrong bytecode"))
    assert host_program.choose_program(str(installed), SOURCES) == SOURCES


def test_a_program_that_is_replaced_after_the_check_is_not_run(
    installed: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    replacement = tmp_path / "replacement"
    replacement.write_bytes(packed({**SOURCES, "agent_sandbox/late.py": b"ORIGIN = 'swapped'", **BYTECODE}))
    params = {
        "call": "apply",
        "arguments": json.dumps({"arguments": {"replacement": str(replacement)}}),
        "program": base64.b64encode(packed(SOURCES)).decode(),
        "installed": str(installed),
    }
    module = SimpleNamespace(params=params)
    monkeypatch.setattr(host_program, "AnsibleModule", lambda *_spec, **_options: module)
    host_program.main()
    assert module.imported == "checked"


@pytest.mark.parametrize(("magic", "expected"), [(importlib.util.MAGIC_NUMBER, "bytecode"), (b"\0\0\r\n", "checked")])
def test_bytecode_is_used_only_if_it_is_for_this_python(installed: Path, magic: bytes, expected: str) -> None:
    bytecode = magic + bytes(12) + marshal.dumps(compile("ORIGIN = 'bytecode'", "late.py", "exec"))
    sys.meta_path.insert(0, host_program.Importer({**SOURCES, "agent_sandbox/late.pyc": bytecode}))
    assert expected == importlib.import_module("agent_sandbox.late").ORIGIN
