"""Real packages for the mock internet's mirror, and hosts that have yet to install npm and Python's venv."""

from __future__ import annotations

import json
import platform
import shutil
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .agent_images import MCP_SERVER, NEW_NODE_AGENTS
from .images import Image
from .internet import Internet
from .mocks.registries import MIRROR
from .system import call

PROCESSOR = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())
# apt keeps a version's epoch in a file's name as %3a, which it cannot read back from a local repository.
OFFER_TOOLS = """
set -eu
mkdir -p /opt/lab-packages/partial
apt-get -qq install --download-only --no-install-recommends -o Dir::Cache::archives=/opt/lab-packages npm python3-venv
for deb in /opt/lab-packages/*%3a*; do mv "$deb" "$(echo "$deb" | sed s/%3a/-/)"; done
"""


@dataclass(frozen=True)
class FreshImage(Image):
    """Its package source has npm and python3-venv, and neither is installed."""

    @property
    def script(self):
        return OFFER_TOOLS + super().script


@dataclass(frozen=True)
class Packages(Image):
    """A folder of packages, fetched once with this machine's own settings and cached as an image is."""

    npm: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()

    def fill(self, root):
        root.mkdir()
        if self.npm:
            if not shutil.which("npm"):
                call("sh", Path(__file__).with_name("install-packages.sh"), "npm")
            call("npm", "pack", "--silent", "--ignore-scripts", f"--pack-destination={root}", *self.npm)
        for tarball in root.glob("*.tgz"):
            with tarfile.open(tarball) as archive:
                manifest = next(member for member in archive if member.name.split("/")[1:] == ["package.json"])
                tarball.with_suffix(".json").write_text(json.dumps(json.load(archive.extractfile(manifest))))
        if self.pip:
            options = ["--quiet", "--python-version=3.11", "--only-binary=:all:", f"--dest={root}"]
            call(sys.executable, "-m", "pip", "download", *options, *self.pip)


def _runs_here(package):
    here = {"os": "linux", "cpu": PROCESSOR, "libc": "glibc"}
    return all(value in package.get(key, [value]) for key, value in here.items())


@dataclass(frozen=True)
class PackageTree(Packages):
    """npm packages with all that they depend on."""

    def fill(self, root):
        with tempfile.TemporaryDirectory() as folder:
            call("npm", "install", "--silent", "--no-audit", "--package-lock-only", f"--prefix={folder}", *self.npm)
            locked = json.loads(Path(folder, "package-lock.json").read_text())["packages"]
        needed = {
            f"{package.get('name') or path.rpartition('node_modules/')[2]}@{package['version']}"
            for path, package in locked.items()
            if path and not package.get("inBundle") and _runs_here(package)
        }
        Packages(self.name, "", npm=tuple(sorted(needed))).fill(root)


FRESH_IMAGES = {image.name: image for image in (FreshImage("fresh-12", "bookworm"), FreshImage("fresh-13", "trixie"))}
# The version of each preset's tool that the mirror has.
VERSIONS = {"claude-code": "2.1.358", "codex": "0.177.3", "gemini-cli": "0.72.0", "aider": "0.86.2"}
_NPM = {
    "claude-code": ("@anthropic-ai/claude-code@{0}", "@anthropic-ai/claude-code-linux-{1}@{0}"),
    "codex": ("@openai/codex@{0}", "@openai/codex@{0}-linux-{1}"),
    "gemini-cli": ("@google/gemini-cli@{0}", "@lydell/node-pty@1.1.0", "@lydell/node-pty-linux-{1}@1.1.0"),
}
PACKAGES = {
    name: Packages(f"packages-{name}", "", npm=tuple(spec.format(VERSIONS[name], PROCESSOR) for spec in specs))
    for name, specs in _NPM.items()
}
PACKAGES["aider"] = Packages("packages-aider", "", pip=(f"aider-chat=={VERSIONS['aider']}",))
for _name, _spec in {**NEW_NODE_AGENTS, "mcp-server": MCP_SERVER}.items():
    PACKAGES[_name] = PackageTree(f"packages-{_name}", "", npm=(_spec,))
    VERSIONS[_name] = _spec.rpartition("@")[2]


def offer(host, *presets):
    """Have the host's mock internet mirror these presets' tools, and set up the host's npm and pip for that mirror.

    After this, `install: {version: VERSIONS[preset]}` is all that a policy needs on one of the FRESH_IMAGES.
    """
    folder = Internet(host).store.folder / "mirror"
    folder.mkdir(exist_ok=True)
    for preset in presets:
        call("cp", "--archive", "--update", f"{PACKAGES[preset].ensure()}/root/.", folder)
    host.run("cat >/etc/npmrc", input=f"registry=https://{MIRROR}/npm/\n")
    host.run("cat >/etc/pip.conf", input=f"[global]\nindex-url = https://{MIRROR}/simple/\n")
