"""Lab images with a real coding agent in /usr/local, or with users' shells. Each is built on first use."""

from __future__ import annotations

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .conda import conda_prefix
from .images import IMAGES, Image
from .system import call


def install_npm_packages(prefix, *packages):
    # This machine's npm, because it knows the way to the registry. No package's script runs here.
    if not shutil.which("npm"):
        call("sh", Path(__file__).with_name("install-packages.sh"), "npm")
    call("npm", "install", "--global", "--ignore-scripts", f"--prefix={prefix}", *packages)


@dataclass(frozen=True)
class AgentImage(Image):
    npm_package: str = ""
    pip_package: str = ""
    # Runs inside the new tree, without a network.
    finish: str = "true"

    def fill(self, root):
        base = next(image for image in IMAGES.values() if image.suite == self.suite)
        # Hard links are safe, since an agent only adds files.
        call("cp", "-al", base.ensure() / "root", root)
        if self.npm_package:
            install_npm_packages(root / "usr/local", self.npm_package)
        if self.pip_package:
            target = [
                "--python-version=3.11",
                "--only-binary=:all:",
                f"--target={root}/usr/local/lib/python3.11/dist-packages",
            ]
            call(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *target, self.pip_package)
        call("unshare", "--net", "chroot", root, "sh", "-euc", self.finish)


@dataclass(frozen=True)
class NewNodeImage(Image):
    """Several npm packages, with a Node that is newer than Debian's."""

    node: str = ""
    npm_packages: tuple[str, ...] = ()
    finish: str = "true"

    def fill(self, root):
        base = next(image for image in IMAGES.values() if image.suite == self.suite)
        call("cp", "-al", base.ensure() / "root", root)
        call("cp", "-a", conda_prefix(f"nodejs={self.node}"), root / "usr/local/lib/node")
        for program in ("node", "npm"):
            (root / "usr/local/bin" / program).symlink_to(f"../lib/node/bin/{program}")
        install_npm_packages(root / "usr/local", *self.npm_packages)
        call("unshare", "--net", "chroot", root, "sh", "-euc", self.finish)


# By preset. These tools share one image.
NEW_NODE_AGENTS = {
    "copilot-cli": "@github/copilot@1.0.102",
    "openclaw": "openclaw@2026.9.6",
    "opencode": "opencode-ai@1.19.5",
    "qwen-code": "@qwen-code/qwen-code@0.24.4",
}
MCP_SERVER = "@modelcontextprotocol/server-filesystem@2026.8.31"
# There is no /proc here. OpenCode's own script needs it to choose a build, and Node to find its libraries.
NEW_NODE_FINISH = """
cd /usr/local/lib/node_modules
ln -f "$(ls opencode-ai/node_modules/*/bin/opencode | head -1)" opencode-ai/bin/opencode.exe
LD_LIBRARY_PATH=/usr/local/lib/node/lib /usr/local/bin/node openclaw/scripts/postinstall-bundled-plugins.mjs
"""

AIDER = """
python3 -m compileall -qq /usr/local/lib/python3.11 || true
printf '#!/bin/sh\\nexec python3 -P -m aider "$@"\\n' >/usr/local/bin/aider
chmod +x /usr/local/bin/aider
"""

AGENT_IMAGES = {
    image.name: image
    for image in (
        AgentImage(
            "claude-code",
            "bookworm",
            npm_package="@anthropic-ai/claude-code@2.1.358",
            finish="node /usr/local/lib/node_modules/@anthropic-ai/claude-code/install.cjs",
        ),
        AgentImage("codex", "bookworm", npm_package="@openai/codex@0.177.3"),
        # Gemini CLI needs Debian 13's Node, and Aider Debian 12's Python.
        AgentImage("gemini-cli", "trixie", npm_package="@google/gemini-cli@0.72.0"),
        AgentImage("aider", "bookworm", pip_package="aider-chat==0.86.2", finish=AIDER),
        NewNodeImage(
            "new-node",
            "trixie",
            node="24.16.0",
            npm_packages=(*NEW_NODE_AGENTS.values(), MCP_SERVER),
            finish=NEW_NODE_FINISH,
        ),
        # A fetch guard that judges addresses with ipaddr.js, as Gemini CLI's and OpenClaw's do.
        AgentImage("fetch-guard", "trixie", npm_package="request-filtering-agent@3.3.1"),
        Image("shells", "bookworm", ("bash-completion", "fish", "zsh")),
    )
}
