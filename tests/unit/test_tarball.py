from __future__ import annotations

import subprocess
import tarfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]


def test_the_tarball_holds_the_plugins_data_files(tmp_path):
    subprocess.run(["ansible-galaxy", "collection", "build", PROJECT, "--output-path", tmp_path], input="", capture_output=True, check=True)
    data = {str(path.relative_to(PROJECT)) for path in PROJECT.glob("plugins/**/*.*") if path.suffix not in (".py", ".pyc")}
    assert "plugins/plugin_utils/_policy/shipped_presets/claude-code.yml" in data
    with tarfile.open(next(tmp_path.iterdir())) as tarball:
        assert data <= set(tarball.getnames())
