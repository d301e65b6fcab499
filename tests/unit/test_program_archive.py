from __future__ import annotations

import ast
import io
import subprocess
import sys
import time
import zipfile

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._engine import program
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import archives
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.program import program_archive


def fresh_bytes():
    program_archive.cache_clear()
    stream = io.BytesIO()
    program_archive(for_windows=False).write(stream)
    return stream.getvalue()


@pytest.fixture(scope="module")
def zipapp(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "agent-sandbox"
    path.write_bytes(program.SHEBANG + fresh_bytes())
    return path


@pytest.fixture(scope="module")
def sources(zipapp):
    with zipfile.ZipFile(zipapp) as archive:
        return program.sources_of(archive)


def python(*words):
    return subprocess.run([sys.executable, "-IS", *words], capture_output=True, text=True, timeout=60, check=False)


def test_a_later_build_gives_the_same_bytes(monkeypatch):
    first, tomorrow = fresh_bytes(), time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert fresh_bytes() == first


def test_a_host_arrives_at_the_same_digest(sources):
    assert archives.sources_digest(sources) == program_archive(for_windows=False).digest
    assert archives.sources_digest({**sources, "__main__.py": b""}) != program_archive(for_windows=False).digest


def test_it_is_python_3_9_and_imports_only_the_standard_library(sources):
    nodes = [
        node for name, source in sources.items() for node in ast.walk(ast.parse(source, name, feature_version=(3, 9)))
    ]
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {archives.PACKAGE}


def test_every_module_loads_from_the_archive_alone(zipapp, sources):
    modules = [
        name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for name in sources
        if name != "__main__.py"
    ]
    done = python("-c", f"import sys; sys.path.insert(0, sys.argv[1]); import {', '.join(modules)}", zipapp)
    assert (done.returncode, done.stderr) == (0, "")


def test_it_starts_and_lists_its_commands(zipapp):
    done = python(zipapp, "--help")
    assert (done.returncode, done.stderr) == (0, "")
    assert {"run", "exec", "list", "status", "logs", "verify"} <= set(done.stdout.split())


@pytest.mark.parametrize("words", [["run"], ["exec", "bot"], ["exec", "bot", "--"]])
def test_a_launch_without_a_command_exits_with_125(zipapp, words):
    done = python(zipapp, *words)
    assert (done.returncode, done.stdout) == (125, "")
    assert f"usage: agent-sandbox {words[0]}" in done.stderr


@pytest.mark.parametrize("module", ["_cli.posix_client", "_inside.linux.stub", "_inside.linux.container_init"])
def test_what_starts_with_every_run_loads_none_of_the_slow_modules(zipapp, module):
    names = ", ".join(f"{archives.PACKAGE}.{name}" for name in ("_cli.main", "_cli.linux", module))
    done = python("-c", f"import sys; sys.path.insert(0, sys.argv[1]); import {names}; print(*sys.modules)", zipapp)
    assert f"{archives.PACKAGE}.{module}" in done.stdout.split()
    assert not {"collections", "enum", "re", "typing"} & set(done.stdout.split())
