from __future__ import annotations

import re
import subprocess
import tarfile
from pathlib import Path

import yaml

PROJECT = Path(__file__).resolve().parents[2]
FOR_USERS = (
    "COPYING",
    "README.md",
    "changelogs",
    "docs",
    "examples",
    "meta",
    "playbooks",
    "plugins",
    "roles",
    "schemas",
)


def test_the_tarball_holds_all_that_users_need_and_nothing_else(tmp_path):
    subprocess.run(
        ["ansible-galaxy", "collection", "build", PROJECT, "--output-path", tmp_path],
        input="",
        capture_output=True,
        check=True,
    )
    paths = [path for name in FOR_USERS for path in (PROJECT / name, *(PROJECT / name).rglob("*"))]
    needed = {str(path.relative_to(PROJECT)) for path in paths if "__pycache__" not in path.parts}
    assert "plugins/plugin_utils/_policy/shipped_presets/claude-code.yml" in needed
    with tarfile.open(next(tmp_path.iterdir())) as tarball:
        assert set(tarball.getnames()) == needed | {"MANIFEST.json", "FILES.json"}


def test_the_version_is_the_changelogs_newest_and_no_plugin_is_newer():
    version = yaml.safe_load((PROJECT / "galaxy.yml").read_text())["version"]
    releases = list(yaml.safe_load((PROJECT / "changelogs/changelog.yaml").read_text())["releases"])
    added = {
        found
        for path in PROJECT.glob("plugins/[lm]*/*.*")
        for found in re.findall(r"version_added: (\S+)", path.read_text())
    }
    assert releases[-1] == version
    assert added and added <= set(releases)
