from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import limits
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux import limits as kernel_limits


@pytest.mark.parametrize(
    ("limit", "typed", "value"),
    [
        *(("memory", typed, 2 << 30) for typed in ("2G", "2g", "2GB", "2 GiB", "2048M", " 2G ", 2 << 30)),
        ("memory", "1.5G", 1536 << 20),
        ("memory", "32M", 32 << 20),
        ("memory", "65536K", 64 << 20),
        ("memory", "1T", 1 << 40),
        ("cpu", "1%", 1),
        ("cpu", "200 %", 200),
        ("tasks", 4, 4),
        ("tasks", "512", 512),
        ("tasks", 4194304, 4194304),
    ],
)
def test_limits_are_read_as_people_write_them(limit, typed, value):
    assert limits.PARSERS[limit](typed) == value


@pytest.mark.parametrize(
    ("limit", "typed"),
    [
        *(("memory", typed) for typed in (512, "31M", "-1G", "2X", "G", "50%", "1e9", "9999999T", "2G\nUser=root")),
        *(("cpu", typed) for typed in (2, "0%", "-5%", "1.5%", "%")),
        *(("tasks", typed) for typed in (3, -8, 4194305, 8.5, "1_000")),
        *((limit, typed) for limit in limits.PARSERS for typed in ("", "infinity", True, None, [512])),
    ],
)
def test_anything_else_is_refused_with_a_remedy(limit, typed):
    with pytest.raises(ValueError, match=r"^is .*\. (Write|Give|Count) "):
        limits.PARSERS[limit](typed)


@pytest.mark.parametrize(
    ("controllers", "missing"),
    [("cpuset cpu io memory pids\n", set()), ("cpuset pids\n", {"cpu", "memory"}), (None, {"cpu", "memory", "tasks"})],
)
def test_a_limit_needs_its_controller(controllers, missing, tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_limits, "CGROUP_ROOT", str(tmp_path))
    if controllers:
        (tmp_path / "cgroup.controllers").write_text(controllers)
    assert set(kernel_limits.unenforceable()) == missing
