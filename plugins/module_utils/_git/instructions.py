"""Chooses what a run is shown of the paths in `files.instructions`. The checkout worker runs this, as the person.

Presets name these paths without the person being asked, and logins lie right beside them. So this takes only what it
recognises: Markdown, commands in TOML, and skills. A folder from which something is left out is shown piece by piece.
"""

from __future__ import annotations

import os
import re

from .._model.errors import SandboxError
from .._model.forbidden import KEY_FOLDERS
from .._model.paths import inside_any, is_within
from .._system.checkouts import enclosing_checkout, find_root, trace
from .._system.user_paths import UserPaths
from .hiding import Search

SKILL_FILE = "SKILL.md"
# Home Manager links each file into this folder, which every user can read.
NIX_STORE = "/nix/store"
# A subagent's definition can repeat the tool's settings, and these are the ones that hold keys.
KEY_SETTINGS = re.compile(
    rb"""^[ \t\[{"'-]*(mcp_?servers|model_providers|shell_environment_policy|auth)["']?[ \t]*[:=.\]]""",
    re.IGNORECASE | re.MULTILINE,
)
# Windows has no file modes by which to tell a skill's stored login from its data, so only these are shown there.
DOCUMENTS_AND_SCRIPTS = re.compile(r"\.(md|html|css|xsd|png|svg|py|[cm]?js|ts|sh|psm?1|cmd|bat)\Z", re.IGNORECASE)
LONGEST_SUBAGENT = 1 << 20
MOST_VISITS, MOST_PIECES, DEEPEST = 20_000, 400, 12

# A name in the home, and the real path to show there.
Piece = tuple[str, str]


def find_instructions(paths: UserPaths, patterns: list[str], notes: list[str]) -> list[Piece]:
    listed, pieces = paths.instructions, []
    for typed in listed:
        path = os.path.join(paths.home, typed[2:])
        is_repeated = any(other != typed and is_within(typed, other) for other in listed)
        if os.path.exists(path) and not is_repeated:
            try:
                pieces += _Finder(paths, patterns, path, notes).visit(typed[2:], path, True, None, ())
            except SandboxError as error:
                notes.append(f"{typed} is not shown: {error}")
    if len(pieces) > MOST_PIECES:
        notes.append(f"only {MOST_PIECES} of your {len(pieces)} instructions, skills and commands are shown.")
    return pieces[:MOST_PIECES]


class _Finder:
    """Searches one path of the policy."""

    def __init__(self, paths: UserPaths, patterns: list[str], path: str, notes: list[str]) -> None:
        self._paths, self._patterns, self._notes = paths, patterns, notes
        self._top, self._top_name = os.path.realpath(path), os.path.basename(path)
        self._keys = [os.path.realpath(os.path.join(paths.home, name)) for name in KEY_FOLDERS]
        self._search: Search | None = None
        self._visits = 0

    def visit(self, name: str, path: str, is_link: bool, skill: str | None, above: tuple[str, ...]) -> list[Piece]:
        """`skill` is the real folder of the skill that `path` belongs to, and `above` has the folders on the way."""
        self._visits += 1
        if self._visits > MOST_VISITS:
            raise SandboxError(f"it has more than {MOST_VISITS} files.")
        outer_search = self._search
        try:
            # A dotfile manager's link in a hidden folder is hidden too, wherever it leads.
            if is_link and any(inside_any(link, self._paths.hidden) for link in trace(path)[1]):
                return []
            real = self._follow(path, skill) if is_link else path
            if is_link and above and not skill:
                self._check_link_beside_skills(path, real)
            if inside_any(real, self._paths.hidden) or (self._search and self._search.reason(real)):
                return []
            if os.path.isdir(real):
                return [] if real in above or len(above) >= DEEPEST else self._folder(name, real, skill, (*above, real))
            return [(name, real)] if self._is_shown(real, skill, is_link) else []
        except OSError:
            return []
        except SandboxError as error:
            if not above or self._visits > MOST_VISITS:
                raise
            self._notes.append(f"~/{name} is not shown: {error}")
            return []
        finally:
            self._search = outer_search

    def _follow(self, link: str, skill: str | None) -> str:
        real = self._paths.resolve(link)
        if inside_any(real, self._keys):
            raise SandboxError(f"it leads to {real}, which no agent may see.")
        if skill and not is_within(real, NIX_STORE):
            # Skills come from strangers, and so do the links in them.
            base = self._top if real.endswith(".md") and is_within(real, self._top) else skill
            if not is_within(real, base) or "/." in real[len(base) :]:
                raise SandboxError(f"it leads to {real}, which is no part of the skill.")
        folder = real if os.path.isdir(real) else os.path.dirname(real)
        if self._patterns and self._paths.is_shareable(folder):
            self._search = Search(find_root(folder, self._paths.is_shareable), self._patterns)
        return real

    def _check_link_beside_skills(self, link: str, real: str) -> None:
        """Packs of skills and subagents come from strangers too. Their links must not bring in the person's notes."""
        is_same_kind = f"/{self._top_name}/" in f"{real}/" or os.path.isfile(f"{real}/{SKILL_FILE}")
        if is_same_kind or inside_any(real, (self._top, NIX_STORE)):
            return
        clone = enclosing_checkout(os.path.dirname(link))
        if os.path.isdir(real) or (clone and not is_within(real, clone)):
            raise SandboxError(f"it leads to {real}, which is neither a skill nor in a folder named {self._top_name}.")

    def _folder(self, name: str, real: str, skill: str | None, above: tuple[str, ...]) -> list[Piece]:
        if skill and os.path.basename(real) == "node_modules":
            return [(name, real)]
        if not skill and os.path.isfile(card := f"{real}/{SKILL_FILE}"):
            card = self._paths.resolve(card)
            # A dotfile manager may link each of a skill's files by itself.
            skill = self._paths.resolve(os.path.dirname(card)) if os.path.basename(card) == SKILL_FILE else real
        pieces: list[Piece] = []
        # A tool keeps skills of its own beside the person's, so the folder around skills stays the agent's.
        is_whole = bool(skill) or self._top_name != "skills"
        with os.scandir(real) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            inner = f"{name}/{entry.name}"
            # Such as .env and .git.
            is_dotted = entry.name.startswith(".")
            found = [] if is_dotted else self.visit(inner, entry.path, entry.is_symlink(), skill, above)
            is_whole = is_whole and found == [(inner, entry.path)]
            pieces += found
        return [(name, real)] if is_whole and (pieces or skill) else pieces

    def _is_shown(self, real: str, skill: str | None, is_link: bool) -> bool:
        if not os.path.isfile(real) or not os.access(real, os.R_OK):
            return False
        if skill and os.name == "nt":
            return bool(DOCUMENTS_AND_SCRIPTS.search(real))
        if skill:
            # A file that is more private than its skill is likely a login that the skill has stored.
            return bool(os.stat(real).st_mode & 0o044) or not os.stat(f"{skill}/{SKILL_FILE}").st_mode & 0o044
        # Tools' settings are in TOML too, so that counts only in a folder that is named as the policy's is.
        is_named_alike = self._top_name in os.path.dirname(real).split(os.sep)
        is_command = real.endswith(".toml") and (is_named_alike or is_within(real, NIX_STORE))
        if not real.endswith(".md") and not is_command:
            if is_link:
                raise SandboxError(f"it leads to {real}, which is not a Markdown file.")
            return False
        if self._top_name == "agents":
            with open(real, "rb") as file:
                text = file.read(LONGEST_SUBAGENT + 1)
            settings = text if is_command else text.partition(b"\n---")[0]
            if len(text) > LONGEST_SUBAGENT or KEY_SETTINGS.search(settings):
                raise SandboxError("it has settings that can hold keys, such as those of an MCP server.")
        return True
