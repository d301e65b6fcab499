"""The defaults of `files.hold` and `files.report`, as .gitignore patterns. A policy's own entries come after these."""

from __future__ import annotations


def _inside(folder: str, *names: str) -> list[str]:
    return [f"**/{folder}/{name}" for name in names]


# Packages ship held files by accident, and package managers notice when one is missing.
PACKAGE_FOLDERS = ("node_modules", "site-packages", "vendor")

# What shells, editors, package managers and agents run or obey as soon as they are started in a folder.
HELD = (
    ".envrc", ".autoenv", ".autoenv.zsh", ".tool-versions",
    ".mise.toml", "mise.toml", ".mise.local.toml", "mise.local.toml",
    ".exrc", ".nvimrc", ".nvim.lua", ".lazy.lua", ".vimrc", ".lvimrc", ".dir-locals.el", ".dir-locals-2.el",
    ".vscode/", ".zed/", ".helix/", "*.code-workspace", "*.sublime-project", ".devcontainer/", ".devcontainer.json",
    *_inside(".idea", "runConfigurations", "watcherTasks.xml", "startupTasks.xml", "externalDependencies.xml", "tools"),
    ".gdbinit", ".lldbinit", ".Rprofile", ".irbrc", ".pryrc", ".ghci",
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", *_inside(".cargo", "config", "config.toml"),
    ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml", ".husky/", ".githooks/",
    ".lfsconfig", *_inside(".hg", "hgrc"),
    ".mcp.json", ".aider.conf.yml", ".codex/", ".gemini/", ".continue/", ".openclaw/", *_inside(".agents", "skills"),
    "opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc", ".opencode/", ".lsp.json",
    *_inside(".qwen", "settings.json", ".env", "hooks", "commands", "agents", "skills", "extensions", "workflows"),
    *_inside(".github", "hooks", "mcp.json", "lsp.json", "copilot", "extensions", "agents", "skills"),
    *_inside(".claude", "settings.json", "settings.local.json", "hooks", "commands", "agents", "skills"),
    *_inside(".cursor", "mcp.json", "hooks.json", "hooks", "cli.json", "environment.json"),
    *_inside(".windsurf", "hooks.json"),
    *(f"!**/{folder}/**" for folder in PACKAGE_FOLDERS),
)  # fmt: skip

# What only instructs an agent, or runs on another machine.
REPORTED = (
    "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", ".cursorrules", ".windsurfrules", ".clinerules",
    ".cursor/", ".windsurf/", *_inside(".claude", "rules"), *_inside(".github", "workflows", "copilot-instructions.md"),
    "QWEN.md", *_inside(".qwen", "rules", "QWEN.local.md"), *_inside(".github", "instructions"), ".gitmodules",
)  # fmt: skip
