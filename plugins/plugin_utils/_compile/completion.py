"""Shell completion for agent-sandbox, in the folders where each shell looks for local additions."""

from __future__ import annotations

from pathlib import Path

from ...module_utils._model.resources import ResourceSpec

SCRIPTS = Path(__file__).with_name("completions")
PLACES = {
    "agent-sandbox.bash": "/usr/local/share/bash-completion/completions/agent-sandbox",
    "agent-sandbox.zsh": "/usr/local/share/zsh/site-functions/_agent-sandbox",
    # Debian's fish does not look under /usr/local.
    "agent-sandbox.fish": "/etc/fish/completions/agent-sandbox.fish",
}


def completion_files() -> list[ResourceSpec]:
    return [
        {"kind": "guest_file", "path": path, "content": (SCRIPTS / name).read_text(encoding="utf-8")}
        for name, path in PLACES.items()
    ]
