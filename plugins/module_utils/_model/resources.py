"""A resource as plain data: one thing on the host that the engine keeps as a plan describes it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from .policy import FileRules, ImageSource


class _Resource(TypedDict):
    kind: str  # Chooses the class, in the engine's table or the platform's.


class ResourceSpec(_Resource, total=False):
    """All keys but `kind` and `control` are the arguments of that class, which says what they mean."""

    control: str  # The control that is broken if the resource has drifted.
    name: str
    path: str
    content: str
    mode: str
    target: str
    archive: str
    agent: str
    schedule: str
    store: str
    number: int
    home: str
    uid: int
    gid: int
    purge: bool
    form: str
    # Linux
    program: str
    patterns: list[str]
    unless: str
    size: int | None
    source: ImageSource
    job: Mapping[str, Any]  # An InstallJob.
    # macOS
    label: str
    loaded: bool
    rules: Sequence[Sequence[Any]]
    access: Sequence[str]
    wanted: Sequence[Sequence[str]]
    # Windows
    account: str
    groups: list[str]
    users: list[str]
    trustees: list[str]
    modes: list[str]
    files: FileRules
    publishes: bool
    package: str
    execute: str
    arguments: str
    daily: bool
