"""A set-id bit on a file in a grant would count on the host, where the grant is not mounted nosuid."""

from __future__ import annotations

import pytest

from tests.lab.agents import program_edit, temporarily


def unnamed_file(mode):
    return f"python3 -c 'import os; os.open(\"/tmp\", os.O_TMPFILE | os.O_RDWR, {mode:#o})'"


@pytest.mark.parametrize("mode", [0o4700, 0o2700])
def test_an_unnamed_file_gets_no_set_id_bit(worker, mode):
    worker.assert_only_sandbox_refuses(unnamed_file(mode))


def test_an_ordinary_unnamed_file_is_made(worker):
    worker.sh(unnamed_file(0o700), check=True)


def test_the_proof_fails_without_the_stubs_filter(lab, bare):
    edit = program_edit("_inside/linux/stub.py", 'seccomp.install(bytes.fromhex(request["filter"]))', "pass")
    with temporarily(lab, *edit):
        assert "make a set-uid file, which must be refused" in bare.broken()["process.privileges"]
