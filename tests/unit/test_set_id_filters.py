"""openat2() is allowed only where the kernel is known to clear a set-id bit whenever a file grows."""

from __future__ import annotations

import os

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged import set_id_filters
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged.seccomp_filters import (
    NEW_CALLS,
    libseccomp,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged.set_id_filters import (
    growth_clears_bits,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.linux.mount_table import Mount

PRIVATE = [Mount("/", path, False, "zfs", "") for path in ("/tmp", "/var/tmp", "/dev/pts", "/proc")]


@pytest.mark.parametrize(
    ("file_system", "read_only", "release", "expected"),
    [
        ("ext4", False, "6.1.0-28-amd64", True),
        ("xfs", False, "5.14.0-503.el9.x86_64", False),
        ("btrfs", False, "5.18-rc1", True),
        ("tmpfs", False, "5.19.0", False),
        ("overlay", False, "6.12.0", True),
        ("zfs", False, "6.12.0", False),
        ("zfs", True, "6.12.0", True),
    ],
)
def test_every_writable_mount_that_the_host_sees_counts(file_system, read_only, release, expected):
    mounts = [*PRIVATE, Mount("/", "/tmp/granted", read_only, file_system, "")]
    assert growth_clears_bits(mounts, release) is expected


def test_the_filters_are_the_same_with_a_libseccomp_that_lacks_the_new_calls(monkeypatch, tmp_path):
    # The Python from conda-forge, on which the newest ansible-core is tested, lacks this function.
    flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC
    monkeypatch.setattr(os, "memfd_create", lambda name: os.open(tmp_path / name, flags), raising=False)

    def compiled():
        return set_id_filters._filters.__wrapped__(allows_openat2=False)

    expected, old = compiled(), libseccomp()
    resolve = old.seccomp_syscall_resolve_name
    old.seccomp_syscall_resolve_name = lambda name: -1 if name.decode() in NEW_CALLS else resolve(name)
    monkeypatch.setattr(set_id_filters, "libseccomp", lambda: old)
    assert compiled() == expected
    assert expected["numbers"]["fchmodat2"] == 452
