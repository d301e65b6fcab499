"""An agent's policy once it is validated and merged, without its secrets. policy_keys.py describes each key."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

FileMode = Literal["read", "write", "hide"]
FILE_MODES: tuple[FileMode, ...] = ("read", "write", "hide")
FileRules = dict[FileMode, list[str]]
# `memory` and `disk` in bytes, `cpu` in percent of one core, and `tasks`.
Limits = dict[str, int]


class Url(TypedDict, total=False):
    host: str
    port: int
    path: str


class Files(TypedDict, total=False):
    read: list[str]
    write: list[str]
    hide: list[str]
    hold: list[str]
    report: list[str]
    workspaces: list[str]
    personal: list[str]
    instructions: list[str]
    config: dict[str, Any]
    config_fallback: dict[str, str]


class Briefing(TypedDict):
    files: dict[str, Any]
    environment: dict[str, str]


class UpstreamProxy(TypedDict, total=False):
    url: Url
    username: str
    bypass: list[str]


class Network(TypedDict, total=False):
    allow: list[str]
    deny: list[str]
    approvable: list[str]
    needless: list[str]
    host_ports: list[int]
    publish: list[int]
    system_trust: bool
    learn_until: str
    upstream_proxy: UpstreamProxy


class GitOptions(TypedDict, total=False):
    git: bool  # True if the upstream is a git server.
    push: list[str]  # The refs that the key may change. If absent, neither git nor the forge's API is limited.


class Budget(TypedDict, total=False):
    tokens: int
    requests: int
    per: str  # By default, a day.


class SharedBudget(Budget):
    variable: str  # The credential that the policy gives it to.
    shared: list[str]  # Every credential that counts against it, since they have one key.


class Credential(GitOptions, total=False):
    budget: Budget
    upstream: Url
    url_variable: str
    header: str
    prefix: str
    placeholder_variable: str
    personal: bool
    value_from: str
    username: str


class Login(TypedDict, total=False):
    token_url: Url
    revoke_url: Url
    key_url: Url
    key_field: str
    key_header: str
    allow: list[str]
    public: list[str]
    deny: list[str]
    prefixes: list[str]
    account: list[str]
    account_name: str
    budget: Budget
    files: dict[str, dict[str, str]]
    # Only the controller has these.
    enabled: bool
    unless: list[str]


class ImageSource(TypedDict, total=False):
    folder: str
    file: str
    sha256: str
    suite: str
    packages: list[str]
    mirror: str
    revision: str
    reference: str
    empty: bool  # Not a policy key: the empty image that Docker's pause container runs on.


class InstallSettings(TypedDict, total=False):
    command: list[str]
    allow: list[str]
    tools: list[str]
    version: str
    npm: str
    pip: str
    node: str
    python: str
    mirror: dict[str, str]  # By tool, a URL without its login.
    minutes: int
    size: int


class UndoSettings(TypedDict):
    enabled: bool
    size: int
    file_size: int
    days: int


DEFAULT_UNDO: UndoSettings = {"enabled": True, "size": 2 << 30, "file_size": 256 << 20, "days": 14}


class PolicySettings(TypedDict, total=False):
    """A key without a value or a default is absent. So, in a stored plan, is one that is newer than the plan.

    Plans of 0.1.0 lack `users`, `git`, `network.needless`, and all of `files` but `read`, `write` and `hide`.
    """

    command: list[str]
    service: bool
    schedule: str
    timeout: int  # In seconds.
    users: list[str]
    files: Files
    path: list[str]
    git: str
    sign_commits: bool
    intercept: bool
    undo: UndoSettings  # Only the keys that the policy sets.
    environment: dict[str, str]
    briefing: Briefing
    secrets: list[str]  # Only their names.
    limits: Limits
    waive: list[str]
    isolation: str
    network: Network
    credentials: dict[str, Credential]
    logins: dict[str, Login]
    image: ImageSource
    gpu: bool
    install: InstallSettings  # Only if it has a command or a version.
    # Only the controller has these. A plan does not record them.
    code: str
    presets: list[str]
    inherit: bool
    state: str
    purge: bool
