"""Which hosts get bindfs, and which workspaces are refused. The facts are made up; molecule/bindfs has real ones."""

from __future__ import annotations

import pytest

from .builders import compile_agent

BINDFS = {"kind": "package", "program": "bindfs"}


def compiled(unmappable, workspace="~/src", users=("alice",), kernel=(6, 1), **storage):
    facts = {"home_parents": ["/home"], "local_locks": [], "has_fuse": True, "has_bindfs": False, **storage}
    agent = {"users": list(users), "files": {"workspaces": [workspace]}} if users else {}
    mounts = sorted({"/", "/srv", *unmappable})
    return compile_agent(agent, storage={**facts, "unmappable": unmappable}, mounts=mounts, kernel=list(kernel))


@pytest.mark.parametrize(
    ("unmappable", "options", "uses_fuse"),
    [
        ({}, {}, False),
        ({"/mnt/archive": "nfs4"}, {}, False),
        ({"/home": "nfs4"}, {}, True),
        ({"/home": "autofs"}, {}, True),
        ({"/home/alice": "ecryptfs"}, {}, True),
        ({"/net/people": "nfs"}, {"home_parents": ["/home", "/net/people"]}, True),
        ({"/work": "nfs4"}, {"workspace": "/work/team"}, True),
        ({"/home": "nfs4"}, {"workspace": "/srv/team"}, True),
        ({"/home": "nfs4"}, {"users": ()}, False),
        ({"/home": "cifs"}, {"workspace": "/srv/team"}, False),
        ({"/home/bob": "fuse.sshfs"}, {}, False),
        ({}, {"has_bindfs": True}, True),
        ({}, {"has_bindfs": True, "has_fuse": False}, False),
    ],
)
def test_bindfs_is_used_where_it_is_needed_or_installed(unmappable, options, uses_fuse):
    request, messages = compiled(unmappable, **options)
    assert messages == []
    (plan,) = request.plans
    assert (BINDFS in plan["prepare"], "fuse" in (plan["people"] or {})) == (uses_fuse, uses_fuse)


@pytest.mark.parametrize(
    ("unmappable", "options", "cause"),
    [
        ({"/home": "cifs"}, {}, "/home (cifs) cannot be idmapped, and hidden paths"),
        ({"/work": "fuse.sshfs"}, {"workspace": "/work/team"}, "/work (fuse.sshfs)"),
        ({"/home": "nfs4"}, {"has_fuse": False}, "needs /dev/fuse"),
        ({"/home": "nfs4"}, {"kernel": (5, 13)}, "needs Linux 5.14"),
    ],
)
def test_a_workspace_that_cannot_be_safe_is_refused_with_the_way_out(unmappable, options, cause):
    _request, (message,) = compiled(unmappable, **options)
    assert cause in message
    assert "on ext4, XFS or Btrfs, and name that in files.workspaces" in message


def test_locks_that_other_hosts_cannot_see_get_a_warning():
    request, _messages = compiled({"/home": "nfs"}, has_bindfs=True, local_locks=["/home"])
    assert [notice for notice in request.notices if "without nolock" in notice]
