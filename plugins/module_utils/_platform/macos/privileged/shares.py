"""Shares a person's checkout and personal paths with one run on a Mac, by Seatbelt rules and ACL entries."""

from __future__ import annotations

import contextlib
import os
import pwd

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.git import RUN_FOLDER_PREFIX
from ...._model.macos.acl import RIGHTS, Access
from ...._model.macos.forbidden import danger
from ...._model.macos.seatbelt import Rule
from ...._model.messages import CheckoutReady
from ...._model.paths import inside_any, is_within
from ...._model.printable import listing
from ...._system.macos.libsystem import spelled_as_stored
from ...posix.privileged.worker_process import CheckoutWorker
from . import acl
from .folders import hand_over, put_link, put_text
from .git_wrapper import wrapper_text
from .hide_rules import pattern_rules
from .instructions import around, replace_links
from .launch import Launcher


class Shares:
    """Every path is opened with the person's rights, never root's."""

    def __init__(self, launcher: Launcher, worker: CheckoutWorker, ready: CheckoutReady) -> None:
        self._launcher, self._ready = launcher, ready
        self._person, self._locations, self._patterns = worker.person, worker.locations, worker.policy["patterns"]
        # The paths that have been given ACL entries, by mode.
        self._opened: dict[str, list[str]] = {"read": [], "write": []}
        self._given: set[Access] = set()
        self.visible: list[str] = []

    def share(self) -> list[str]:
        """Return what to tell the person."""
        launcher, locations = self._launcher, self._locations
        for name, source in locations.personal:
            launcher.rules += [self._share_path(source, write=False), ("notice", f"{locations.home}/{name}")]
            put_link(launcher.home, name, source, launcher.identity.number)
        notes = self._share_instructions()
        if locations.root:
            launcher.rules += self._checkout_rules(locations.root)
            launcher.directory = locations.directory
        if locations.alias:
            launcher.rules.append(("notice", locations.alias))
        launcher.rules += [("hide", self._as_stored(path)) for path in locations.hidden]
        launcher.git_settings += self._ready.git_config
        search_path = self._ready.search_path
        if git_dirs := self._ready.git_dirs:
            wrapper = wrapper_text({self._as_stored(tree): private for tree, private in git_dirs.items()})
            put_text(launcher.sandbox.folder, "bin/git", wrapper, 0, 0o755)
            search_path = [f"{launcher.sandbox.folder}/bin", *search_path]
        if len(git_dirs) > 1:
            # Git would look into each submodule's real .git, and fail.
            launcher.git_settings.append(("diff.ignoreSubmodules", "all"))
        has_husky = any(mount.source.endswith("/.husky") for mount in self._ready.mounts)
        if git_dirs and has_husky and "HUSKY" not in launcher.variables:
            # Husky's installer would fail on its read-only folder, and with it npm install.
            launcher.variables.update(HUSKY="0", SANDBOX_SKIPS_HUSKY_INSTALL="1")
        launcher.variables["PATH"] = ":".join(search_path)
        return notes

    def _share_instructions(self) -> list[str]:
        """Link them into the agent's home. Presets name them, so one that cannot be shown does not stop the run."""
        launcher, notes, links = self._launcher, [], {}
        taken = [*launcher.files_in_home(), *(name for name, _source in self._locations.personal)]
        with self._person.impersonated():
            pieces = list(around(self._ready.instructions, taken))
        for name, source in pieces:
            try:
                launcher.rules.append(self._share_path(source, write=False))
                links[name] = source
            except (SandboxError, OSError) as error:
                notes.append(f"~/{name} is not shown: {error}")
        replace_links(launcher.identity, launcher.home, links)
        return notes

    def _as_stored(self, path: str) -> str:
        """Seatbelt matches the spelling on disk, although the file system ignores case."""
        with self._person.impersonated(), contextlib.suppress(OSError):
            return spelled_as_stored(path)
        return path

    def _checkout_rules(self, root: str) -> list[Rule]:
        """Nothing can be mounted over .git, so the real one is hidden, and what git needs of it is shown again."""
        ready, rules = self._ready, [self._share_path(root, write=True)]
        hidden = [*(mount.target for mount in ready.mounts if mount.source != mount.target), *ready.hidden]
        shown_again = []
        for source, _target, write in ready.mounts:
            if is_within(source, root) and not inside_any(source, hidden):
                rules.append(("protect", self._as_stored(source)))
            else:
                shown_again.append(self._share_path(source, write))
        repositories = list(map(self._as_stored, ready.repositories))
        tracked = list(map(self._as_stored, ready.tracked))
        rules += pattern_rules(self._as_stored(root), self._patterns, repositories, tracked)
        # Today's matches are named too: that covers what links lead to, and keeps the folders above them in place.
        return [*rules, *(("hide", self._as_stored(path)) for path in hidden), *shown_again]

    def _share_path(self, path: str, write: bool) -> Rule:
        path, mode = self._as_stored(path), "write" if write else "read"
        if problem := danger(path, mode):
            raise SandboxError(f"{path} {problem}.")
        if not inside_any(path, self._opened["write"] + self._opened[mode]):
            self._open_to_agent(path, mode)
        self.visible.append(path)
        return mode, path

    def _open_to_agent(self, path: str, mode: str) -> None:
        person, account, agent = self._person, self._launcher.identity.account, self._launcher.plan["name"]
        with person.impersonated():
            wanted = [(folder, "pass") for folder, owner in acl.closed_above(path) if owner == person.uid]
            if mode == "write" or not acl.is_open_to_all(os.lstat(path)):
                wanted.append((path, mode))
        for place, level in wanted:
            access = Access(place, level, account, pwd.getpwuid(person.uid).pw_name)
            if access in self._given:
                continue
            self._given.add(access)
            # A run's own git directory is deleted with the run, so its entries need no record.
            if f"/{RUN_FOLDER_PREFIX}" not in place:
                acl.AclRecord(agent).add(access)
            acl.give(access)
        self._opened[mode].append(path)
        if not acl.may_use(path, mode == "write", self._launcher.groups):
            entry = f"group:{layout.account_name(agent)} allow {RIGHTS[mode]}"
            raise SandboxError(
                f"{path}, or a folder above it, is not yours and is closed to the agent. "
                f"Its owner can run: chmod +a '{entry}' PATH"
            )

    def hand_back(self) -> list[str]:
        """Give the person what the agent made, once nothing of the run is left. Return what to tell the person."""
        identity, person, failed = self._launcher.identity, self._person, []
        for path in self._opened["write"]:
            failed += hand_over(path, [identity.number], person.uid, person.gid)
        if not failed:
            return []
        return [f"These still belong to {identity.account}, though you may change them: {listing(failed)}"]
