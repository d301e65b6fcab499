"""A run's folder in the real git directory. It is locked while the run lives, and outlasts a reboot."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from typing import Any

from .._model.errors import SandboxError
from .._model.git import RUN_FOLDER_PREFIX
from .._system import portable
from . import files
from .repository import Repository

VERSION = 1
SET_ASIDE = "agent-sandbox-kept-"


class Record:
    """Only `private` is ever shown to the agent. Callers hold the repository's turn while they make, find or save one."""

    def __init__(self, repository: Repository, label: str) -> None:
        self.label = label
        self.folder = os.path.join(repository.common, RUN_FOLDER_PREFIX + label)
        self.private = self.path("git")
        self.facts: dict[str, Any] = {}
        self._lock = -1

    @classmethod
    def create(cls, repository: Repository, agent: str) -> Record:
        record = cls(repository, f"{agent}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
        os.mkdir(record.folder)
        record.take()
        record.save(work_tree=repository.work_tree)
        return record

    @classmethod
    def all_of(cls, repository: Repository) -> Iterator[Record]:
        """Those of this work tree and of work trees that are gone."""
        for name in files.names_in(repository.common):
            record = cls(repository, name[len(RUN_FOLDER_PREFIX) :])
            if (
                re.fullmatch(RUN_FOLDER_PREFIX + r"\w[\w-]*", name, re.ASCII)
                and files.is_folder(record.folder)
                and os.access(record.folder, os.W_OK)
            ):
                with contextlib.suppress(ValueError, TypeError, RecursionError, SandboxError):
                    record.facts = dict(json.loads(files.read(record.path("record.json"))))
                work_tree = str(record.facts.get("work_tree"))
                if record.facts.get("version", VERSION) == VERSION and (
                    work_tree == repository.work_tree or not os.path.isdir(work_tree)
                ):
                    yield record

    def path(self, *names: str) -> str:
        return os.path.join(self.folder, *names)

    def save(self, **facts: Any) -> None:
        self.facts.update(facts, version=VERSION)
        files.write(self.path("record.json"), json.dumps(self.facts))

    def take(self) -> bool:
        """False while its run lives."""
        if os.path.islink(self.path("lock")):
            return False
        self._lock = os.open(self.path("lock"), os.O_RDWR | os.O_CREAT, 0o600)
        if not portable.try_lock(self._lock):
            self.release()
        return self._lock >= 0

    def release(self) -> None:
        if self._lock >= 0:
            os.close(self._lock)
        self._lock = -1

    def discard(self) -> None:
        self.release()
        files.remove(self.folder)

    def set_aside(self) -> str:
        """For the person to look into. No later run touches it."""
        self.release()
        kept = os.path.join(os.path.dirname(self.folder), SET_ASIDE + self.label)
        os.rename(self.folder, kept)
        # No git that is started in there may take it for a repository, and so read its configuration.
        for name in ("HEAD", "config", "hooks"):
            with contextlib.suppress(OSError):
                files.set_aside(os.path.join(kept, "git", name))
        return kept
