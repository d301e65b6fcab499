from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.linux.mount_table import Mount, parse_mounts


@pytest.mark.parametrize("optional_fields", ["", " shared:1", " shared:1 master:2"])
def test_a_line_is_read_whatever_its_optional_fields(optional_fields):
    text = f"36 35 0:5 /sub /proc ro,nosuid{optional_fields} - proc proc rw,hidepid=invisible\n"
    assert parse_mounts(text) == [Mount("/sub", "/proc", True, "proc", "rw,hidepid=invisible")]


def test_an_option_that_ends_in_ro_does_not_make_a_mount_read_only():
    [mount] = parse_mounts("1 0 8:1 / / rw,relatime - ext4 /dev/sda1 rw,errors=remount-ro\n")
    assert not mount.read_only


@pytest.mark.parametrize(
    ("written", "path"),
    [
        (r"/a\040-\040b", "/a - b"),
        (r"/a\011b\012c", "/a\tb\nc"),
        (r"/a\134040", r"/a\040"),
        ("/é\u2028\x0b\r\xa0", "/é\u2028\x0b\r\xa0"),
    ],
)
def test_awkward_paths_are_read_exactly(written, path):
    [mount] = parse_mounts(f"1 0 0:1 {written} {written} rw - tmpfs tmpfs rw\n")
    assert (mount.root, mount.path) == (path, path)


def test_stacked_mounts_keep_their_order_and_a_source_may_be_empty():
    mounts = parse_mounts("1 0 0:1 / /a rw - ext4 /dev/sda rw\n2 1 0:2 / /a ro - tmpfs  rw,size=4k\n")
    assert [(mount.file_system, mount.options) for mount in mounts] == [("ext4", "rw"), ("tmpfs", "rw,size=4k")]
