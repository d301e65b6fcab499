"""The agents that the report looks for outside the sandbox, the folders in which it looks, and what it returns."""

from __future__ import annotations

from typing import NamedTuple, TypedDict


class KnownAgent(NamedTuple):
    name: str
    # The names of its programs and processes. Those that mostly mean another program are left out.
    commands: tuple[str, ...] = ()
    npm: str = ""
    pip: str = ""
    extension: str = ""  # Its id in VS Code and the editors that are built on it.
    folders: tuple[str, ...] = ()  # The last names of other folders that hold nothing but this agent.
    has_common_name: bool = False  # Another well-known program has the same command.


KNOWN_AGENTS = (
    KnownAgent("Aider", ("aider",), pip="aider-chat", folders=("Cellar/aider",)),
    KnownAgent("Amp", npm="@sourcegraph/amp", folders=("node_modules/@ampcode/cli",)),
    KnownAgent("Auggie", ("auggie",), npm="@augmentcode/auggie"),
    KnownAgent(
        "Claude Code",
        ("claude",),
        npm="@anthropic-ai/claude-code",
        extension="anthropic.claude-code",
        folders=("share/claude/versions",),
    ),
    KnownAgent("Cline", ("cline",), npm="cline", extension="saoudrizwan.claude-dev"),
    KnownAgent("Codex", ("codex",), npm="@openai/codex", extension="openai.chatgpt"),
    KnownAgent("Continue", npm="@continuedev/cli", extension="continue.continue"),
    KnownAgent("Copilot CLI", ("copilot",), npm="@github/copilot", has_common_name=True),
    KnownAgent("Crush", ("crush",), npm="@charmland/crush"),
    KnownAgent("Cursor CLI", ("cursor-agent",), folders=("share/cursor-agent/versions",)),
    KnownAgent("Gemini CLI", ("gemini",), npm="@google/gemini-cli"),
    KnownAgent("Goose", ("goose",), folders=("Cellar/block-goose-cli",), has_common_name=True),
    KnownAgent("Kilo Code", ("kilocode",), npm="@kilocode/cli", extension="kilocode.kilo-code"),
    KnownAgent("Kiro CLI", ("kiro-cli",)),
    KnownAgent("OpenClaw", ("openclaw", "openclaw-gateway"), npm="openclaw"),
    KnownAgent("OpenCode", ("opencode",), npm="opencode-ai"),
    KnownAgent("OpenHands", ("openhands",), pip="openhands"),
    KnownAgent("Qwen Code", ("qwen",), npm="@qwen-code/qwen-code"),
)


class Places(NamedTuple):
    """Folders to search, relative to a home or to /. A * stands for any one name."""

    prefixes: tuple[str, ...]  # Each may have bin and lib/node_modules.
    programs: tuple[str, ...]
    npm: tuple[str, ...]
    pip: tuple[str, ...]  # Each has a virtual environment for each package.
    extensions: tuple[str, ...] = ()


# fmt: off
SYSTEM_PLACES = Places(
    prefixes=("usr", "usr/local", "opt/*", "nix/var/nix/profiles/default", "home/linuxbrew/.linuxbrew"),
    programs=("snap/bin",),
    npm=("usr/local/share/.config/yarn/global/node_modules",),
    pip=("opt/pipx/venvs",),
)
HOME_PLACES = Places(
    prefixes=(
        ".local", ".npm-global", ".npm-packages", ".linuxbrew", ".nix-profile", "n",
        ".nvm/versions/node/*", ".config/nvm/versions/node/*", ".local/share/nvm/*", ".nodenv/versions/*",
        ".fnm/node-versions/*/installation", ".local/share/fnm/node-versions/*/installation",
        ".asdf/installs/*/*", ".local/share/mise/installs/*/*",
        ".volta/tools/image/packages/*", ".volta/tools/image/packages/*/*",
        ".pyenv/versions/*", "miniconda3", "miniforge3", "anaconda3",
    ),
    programs=("bin", ".bun/bin", ".cargo/bin", "go/bin", ".opencode/bin"),
    npm=(
        ".bun/install/global/node_modules", ".config/yarn/global/node_modules",
        ".local/share/pnpm/global/*/node_modules", ".npm/_npx/*/node_modules", ".claude/local/node_modules",
    ),
    pip=(".local/share/pipx/venvs", ".local/pipx/venvs", ".local/share/uv/tools"),
    extensions=(
        ".vscode/extensions", ".vscode-server/extensions", ".vscode-oss/extensions", ".cursor/extensions",
        ".cursor-server/extensions", ".windsurf/extensions",
    ),
)
# fmt: on


class Match(NamedTuple):
    agent: str
    path: str  # The agent's own folder if it has one, or else its program.
    is_certain: bool


class BareAgent(TypedDict):
    agent: str
    person: str | None  # None for a copy that is installed for everybody.
    path: str
    processes: int  # 0 for an installed copy.
    is_certain: bool  # False if only a name matches, and another program has that name too.
    used_by: list[str]  # The confined agents that start this copy.


class Gap(TypedDict):
    """Something that was not searched, or only in part."""

    what: str
    reason: str


class BareAgents(TypedDict):
    found: list[BareAgent]
    gaps: list[Gap]


def match_folder(path: str) -> Match | None:
    """Return the agent in whose own folder a path lies. The outermost counts, since agents depend on each other."""
    matches = []
    for agent in KNOWN_AGENTS:
        folders = [f"/{folder}/" for folder in agent.folders]
        if agent.npm:
            folders.append(f"/node_modules/{agent.npm}/")
        if agent.pip:
            folders += [f"/venvs/{agent.pip}/", f"/uv/tools/{agent.pip}/"]
        if agent.extension:
            folders += [f"/extensions/{agent.extension}-{digit}" for digit in range(10)]
        for folder in folders:
            if (start := f"{path}/".find(folder)) >= 0:
                end = f"{path}/".index("/", start + len(folder) - 1)
                matches.append(Match(agent.name, path[:end], True))
    return min(matches, key=lambda match: len(match.path), default=None)


def match_command(name: str, path: str, longest: int | None = None) -> Match | None:
    """Return the agent that has a command of this name. `longest` is the length to which the name may be cut."""
    for agent in KNOWN_AGENTS:
        if name in (command[:longest] for command in agent.commands):
            return Match(agent.name, path, not agent.has_common_name)
    return None
