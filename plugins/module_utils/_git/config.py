"""Git's configuration: reading it, and which keys are fit to cross in either direction."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from . import files
from .git import Git

Pairs = list[tuple[str, str]]

HABITS = re.compile(
    r"(user|author|committer)\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol|safecrlf|whitespace|quotepath|abbrev|commentchar)"
    r"|pull\.(rebase|ff)|push\.(default|autosetupremote|followtags)|fetch\.prune|merge\.(ff|conflictstyle)|diff\.(algorithm|renames)"
    r"|rebase\.(autosquash|autostash)|branch\.autosetup(merge|rebase)|i18n\.\w+|filter\..+\.(clean|smudge|process|required)"
)
# What describes a repository and runs nothing.
SHAPE = re.compile(
    r"core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|longpaths|sparsecheckout|sparsecheckoutcone)"
    r"|extensions\.(objectformat|partialclone)|remote\.pushdefault|remote\..+\.(url|pushurl|fetch|push|tagopt|promisor|partialclonefilter)"
    r"|branch\..+\.(remote|pushremote|merge|rebase|description)|submodule\.(.+\.)?(url|active|branch|ignore)|lfs\.(url|repositoryformatversion)"
)
ALWAYS_INSIDE = [
    # The index records the person's uid, and the agent sees another.
    ("core.checkstat", "minimal"),
    # The other work trees are out of sight, not gone.
    ("gc.worktreepruneexpire", "never"),
]
IDENTITY_VARIABLES = {
    f"GIT_{who}_{what}".upper(): f"{who}.{what}" for who in ("author", "committer") for what in ("name", "email")
}


class Setting(NamedTuple):
    key: str
    value: str
    # The file that says so, and whether that is the repository's, which an earlier run may have planted.
    origin: str
    local: bool


class Config:
    def __init__(self, git_dir: str = os.devnull) -> None:
        """The person's configuration, and that of the repository if there is one."""
        fields = Git(git_dir)("config", "--list", "-z", "--show-scope", "--show-origin", patience=10).split("\0")
        self.settings = [
            Setting(*_pair(text), origin.partition(":")[2], scope in ("local", "worktree"))
            for scope, origin, text in zip(fields[::3], fields[1::3], fields[2::3])
            if scope != "command"
        ]

    def get(self, key: str, local: bool | None = None) -> str:
        return next(
            (each.value for each in reversed(self.settings) if each.key == key and local in (None, each.local)), ""
        )

    def is_on(self, key: str) -> bool:
        return self.get(key).lower() in ("true", "yes", "on", "1")

    def habits(self) -> Pairs:
        return [(each.key, each.value) for each in self.settings if HABITS.fullmatch(each.key)]

    def shape(self, git_dir: str) -> Pairs:
        """Not from an included file, which a planted configuration could choose."""
        own = [each for each in self.settings if each.local and files.is_within(os.path.normpath(each.origin), git_dir)]
        pairs = [(each.key, each.value) for each in own if SHAPE.fullmatch(each.key)]
        # `git push -u URL` makes an address a branch's remote, and a filtered fetch makes it a remote's name.
        return [
            (key, without_credentials(value) if key.endswith(("url", "remote")) else value)
            for key, value in pairs
            if "://" not in key
        ]


def _pair(text: str) -> tuple[str, str]:
    key, has_value, value = text.partition("\n")
    return key, value if has_value else "true"


def parse(content: bytes) -> Pairs:
    """Follows no include."""
    return [
        _pair(text)
        for text in Git(os.devnull)("config", "--file", "-", "--no-includes", "--list", "-z", feed=content).split("\0")[
            :-1
        ]
    ]


def for_sandbox(config: Config | None) -> Pairs:
    """Who the person is and how they work. Later pairs win, as git's variables do over its files."""
    fallback = [("user.email", os.environ["EMAIL"])] if os.environ.get("EMAIL") else []
    overrides = [(key, os.environ[name]) for name, key in IDENTITY_VARIABLES.items() if os.environ.get(name)]
    return [*fallback, *(config.habits() if config else []), *overrides, *ALWAYS_INSIDE]


def without_credentials(url: str) -> str:
    start, has_scheme, rest = url.partition("://")
    if not has_scheme:
        return url
    user, _at, address = rest.rpartition("@")
    # Over HTTP a user name alone is often a token.
    login = user.partition(":")[0] + "@" if user and "ssh" in start else ""
    return f"{start}://{login}{re.split('[?#]', address)[0]}"
