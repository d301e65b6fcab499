"""Prepares a user's checkout for one run of an agent, and cleans up after it. This is the package's entry point.

All of this package runs as the user, never as root.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from .._model.errors import SandboxError
from .._model.git import GitMount
from .._model.printable import printable
from .._system.checkouts import enclosing_checkout, is_git_directory
from . import config, configured_paths, encrypted_files, files, git, hiding, index, staging
from .config import Config
from .configured_paths import ConfiguredPath
from .holding import held_files, history, notices
from .holding.copies import MARKER
from .holding.held_files import HeldFiles, Limits
from .holding.rules import DEFAULT_RULES, Rules
from .holding.search import Search, is_newer
from .holding.store import Store
from .hook_needs import Surroundings
from .hooks import Hooks
from .live import LiveThread
from .nested_guard import NestedGuard
from .protection import Placeholders, ReadOnlyPaths
from .repo_session import RepoSession
from .repository import Repository, enclosing_git_directory, git_directories, related_trees, repositories_beneath
from .review import Review
from .signing import Signing
from .tracked import TrackedMatches


class PreparedCheckout(NamedTuple):
    mounts: list[GitMount]
    hidden: list[str]  # The paths to mask.
    git_config: list[tuple[str, str]]
    notes: list[str]  # Messages for the user.


class CheckoutSession:
    def __init__(
        self,
        root: str,
        *,
        agent: str,
        private_git: bool,
        hide: list[str],
        inside: str,
        is_shareable: Callable[[str], bool],
        listed: Iterable[str] = (),
        on_folder: Callable[[str], None] | None = None,
        surroundings: Surroundings | None = None,
        rules: Rules | None = None,
        can_mount_from: Callable[[str], bool] = lambda _folder: True,
        signing: Signing | None = None,
        now: Callable[[], int] = time.time_ns,
    ) -> None:
        """Set up a session for the folder `root`. Nothing is changed until begin().

        `inside` is the sandbox's folder for git mounts. It is empty on platforms without mounts, where the private git
        directories refer to real paths. `listed` are the paths that the policy hides by name, which the caller masks.
        `on_folder` is called with each folder that is searched for the patterns in `hide`.
        `can_mount_from` says whether a folder of the user's can hold the private copies of held files.
        `now` returns the time by the clock that stamps the checkout's files.
        """
        self._root, self._agent, self._private_git = root, agent, private_git
        self._inside, self._is_shareable, self._listed = inside, is_shareable, list(listed)
        self._surroundings = surroundings or Surroundings(os.path.expanduser("~"), "", [])
        self._signing, self._now = signing, now
        self._live: LiveThread | None = None
        self._shared_git_settings: config.Pairs = []
        self.search = hiding.Search(root, hide, on_folder)
        self._tracked = TrackedMatches(root)
        self._read_only = ReadOnlyPaths(root)
        self._review = Review(root, self._read_only, self._is_in_real_git_directory, quarantines=private_git)
        self._rules, self._can_mount_from = rules or DEFAULT_RULES, can_mount_from
        self._mounted: list[str] = []
        self._renamed: list[str] = []
        self.has_copies = False
        self._started_at = 0
        self._hidden: list[str] = []
        self._notes: list[str] = []
        # The repositories that the agent may commit to, by work tree.
        self._sessions: dict[str, RepoSession] = {}
        # The work trees and bare repositories whose git directories the agent can only read.
        self.read_only_repositories: list[str] = []
        # The placeholders of all other repositories.
        self._placeholders: list[Placeholders] = []
        # The user's and the checkout's git config. None if git is not installed.
        self._config: Config | None = None

    def begin(self) -> PreparedCheckout:
        try:
            self._started_at = self._now()
            self._store = Store(self._surroundings.home, self._root)
            if not self._store.is_in_home and self._is_shareable(self._store.folder):
                raise SandboxError(f"You cannot write to your home, and {self._store.folder} lies in a workspace.")
            limits = Limits(self._is_unwritable, self._is_hidden, self._has_mounts)
            self.held = HeldFiles(self._root, self._store, self._agent, self._rules, limits)
            self._notes += held_files.recover(self._root, self._store)
            self._prepare()
            mounts = self._choose_mounts()
        except BaseException as error:
            notes = self._all_notes() + self._close(killed=True)
            if not isinstance(error, (OSError, SandboxError)):
                raise
            cause = f"Cannot prepare {self._root} for the agent: {error}." if isinstance(error, OSError) else str(error)
            raise SandboxError("\n".join(map(printable, [cause, *notes]))) from None
        notes = list(map(printable, self._all_notes()))
        self.held.continue_in_background()
        settings = config.for_sandbox(self._config) + self._shared_git_settings
        return PreparedCheckout(mounts, self._hidden, settings, notes)

    def go_live(self) -> None:
        """Exchange commits with the agent, and sign them, from now until end(). POSIX only."""
        # Submodules first, so that a commit never arrives before one that it refers to.
        if watches := [session.watch for session in reversed(self._sessions.values()) if session.watch]:
            self._live = LiveThread(watches, self._signing.serve if self._signing else None)

    def _choose_mounts(self) -> list[GitMount]:
        git_mounts = [mount for session in self._sessions.values() for mount in session.mounts]
        self._tracked.mounted = {mount.target: mount.source for mount in git_mounts}
        self._hidden = self.matches_to_mask(self._hidden)
        covered = [*(mount.target for mount in git_mounts if mount.source != mount.target), *self._hidden]
        read_only = [path for path in self._read_only.outermost() if not files.is_within(path, *covered)]
        # A later mount lies on top, so a read-only folder must come before a private git directory inside it.
        mounts = [GitMount(path, path, False) for path in read_only] + git_mounts
        self._mounted = [mount.target for mount in mounts]
        self.has_copies = bool(self._inside) and self._store.is_in_home and self._can_mount_from(self._store.folder)
        if self._inside and not self.has_copies:
            self._notes.append(f"Nothing can be mounted from {self._store.folder}, so files are held only at the end.")
        shared = [(session.repository, session.initial_refs) for session in self._sessions.values()]
        ignores_marker = self._private_git and self._root in self._sessions
        copies = self.held.begin(self._started_at, shared, self.has_copies, ignores_marker)
        # A shared subfolder must not be laid over a read-only mount or a private git directory.
        mounts += [mount for mount in copies if mount.target not in self._mounted]
        self._notes += self.held.adopt(self._renamed)
        return mounts

    def _is_unwritable(self, path: str) -> bool:
        return self._review.is_protected(path) or files.is_within(path, *self._hidden, *self._listed)

    def _is_hidden(self, path: str) -> bool:
        is_match = self.search.patterns and (self.search.reason(path) or self.search.is_link_target(path))
        is_masked = bool(is_match) and path not in self._tracked.editable
        return is_masked or files.is_within(path, *self._hidden, *self._listed)

    def _has_mounts(self, path: str) -> bool:
        return any(files.is_within(target, path) for target in self._mounted)

    def guard_held(self, name: str, mount: Callable[[list[GitMount]], None]) -> None:
        """React to a change of a held name or deep file. `mount` returns once root has mounted."""
        path = os.path.join(self._root, name)
        # A new mount would cover the masks and mounts beneath it. A shared subfolder would also show without the
        # masks that the agent later moves there, with a folder that holds a new match.
        has_masks = any(files.is_within(each, path) for each in self._listed) or self.search.at(path)
        self.held.guard(name, not has_masks and not self._has_mounts(path), not self.search.patterns, mount)

    def nested_guard(self) -> NestedGuard | None:
        """With `git: shared`, the agent can configure the user's own repository anyway."""
        is_wanted = self._private_git and git.is_installed()
        return NestedGuard(self._root, self.held, self._started_at, self._is_unwritable) if is_wanted else None

    def is_git_writing(self, path: str) -> bool:
        """Return True while the agent's git or the user's may be checking `path` out."""
        own = self._sessions[self._root].repository.own if self._root in self._sessions else None
        return self.is_being_checked_out(path) or bool(own and os.path.lexists(os.path.join(own, "index.lock")))

    @property
    def started_at(self) -> int:
        return self._started_at

    def matches_to_mask(self, matches: list[str]) -> list[str]:
        return self._tracked.to_mask(matches)

    def tracked_matches(self) -> list[str]:
        """Return the matches of `files.hide` that are not masked, because git has their content anyway."""
        return sorted(self._tracked.unmasked)

    def is_being_checked_out(self, path: str) -> bool:
        return self._tracked.is_being_checked_out(path)

    def git_dirs(self) -> dict[str, str]:
        """Return the private git directory of each work tree."""
        return {tree: session.record.private for tree, session in self._sessions.items() if self._private_git}

    def repositories(self) -> list[Repository]:
        """Return the repositories that the agent may commit to."""
        return [session.repository for session in self._sessions.values()]

    def refs_from_user(self, tree: str) -> set[str]:
        """Return the refs of a work tree that the user has moved during the run, and that the agent has followed."""
        exchange = self._sessions[tree].exchange
        return exchange.received if exchange else set()

    def hidden_paths(self) -> list[str]:
        return [*self._hidden, *self._listed]

    def placeholders(self) -> list[str]:
        """Return the empty files and folders that exist only while runs mount on them."""
        every = [*self._placeholders, *(session.placeholders for session in self._sessions.values())]
        return [path for placeholders in every for path in placeholders.paths] + self.held.placeholders()

    def end(self, killed: bool) -> list[str]:
        """Import the agent's work, and return messages for the user. Every process of the run must be dead."""
        notes = []
        try:
            self.held.stop()
        except files.ERRORS as error:
            notes.append(f"The agent's copies of held files cannot be read: {error}")
        tips = {tree: session.agents_tips() for tree, session in self._sessions.items()}
        notes += self._close(killed)
        own = self._sessions.get(self._root)
        has_staged = bool(own and is_newer(os.path.join(own.repository.own, "index"), self._started_at))
        committed = {
            files.relative(os.path.join(tree, path), self._root)
            for tree, session in self._sessions.items()
            for path in history.changed_by(session.repository, tips[tree], session.users_tips())
        }
        found = Search(self._root, self._rules, self._started_at, self._review.is_protected).finish()
        reported, renamed = self._review.run(found, self._started_at, "New or changed")
        try:
            notes += reported + self.held.end(found, renamed, committed, has_staged)
        except files.ERRORS as error:
            notes += [*reported, f"The agent's changes to held files may be IN EFFECT until the next run: {error}"]
        return list(map(printable, notes))

    def _prepare(self) -> None:
        root = self._root
        if self._private_git and (git_dir := enclosing_git_directory(root)):
            raise SandboxError(
                f"{git_dir} is a git directory, in which the agent could plant hooks. Start in one of its work trees."
            )
        top = enclosing_checkout(root) or root
        # Only a mount can keep the agent from replacing a link.
        self._hidden = [path for path in self.search.everything() if self._inside or files.has_no_links(path)]
        repository = None
        if git.is_installed():
            repository = Repository.at(top)
            self._config = repository.config if repository else Config()
        if repository and top == root and not repository.is_bare:
            self._share(repository)
        else:
            self._make_git_read_only(root)
            if repository:
                self._protect_configured_paths(repository, [])
            elif self._config:
                self._read_only.add(configured_paths.by_config(self._config, top, None), create=False)
        # The review skips read-only repositories, so it must run before the nested ones become read-only.
        interrupted = [start for session in self._sessions.values() for start in session.interrupted_runs]
        on_record = self.held.unreviewed_starts()
        if since := min(interrupted + on_record, default=0):
            found = Search(root, self._rules, since, self._review.is_protected).finish()
            if not on_record:
                # The user's versions are unknown, as in a checkout that was moved, so these can only be named.
                held = (os.path.join(root, *path.split("/")) for path in found.held)
                found.reported += [path for path in held if is_newer(path, since)]
            reported, self._renamed = self._review.run(found, since, "Changed since an interrupted run")
            self._notes += reported
        for folder in repositories_beneath(root, 1 if self._sessions else 2, self._sessions.__contains__):
            self._make_git_read_only(folder)

    def _make_git_read_only(self, folder: str) -> None:
        """Let the agent read the repository in `folder`, but not commit to it."""
        if not self._private_git:
            return
        if not os.path.lexists(dot_git := os.path.join(folder, ".git")):
            if is_git_directory(folder):
                self._read_only.add([ConfiguredPath(folder)], create=False)
                self.read_only_repositories.append(folder)
            return
        self.read_only_repositories.append(folder)
        own, common = git_directories(folder)
        self._read_only.add(map(ConfiguredPath, (dot_git, own, common)), create=False)
        for keys in {os.path.join(git_dir, encrypted_files.KEY_FOLDER) for git_dir in (own, common)}:
            if files.is_folder(keys) and files.is_within(keys, self._root):
                self._hidden = files.outermost([*self._hidden, keys])
        with contextlib.suppress(SandboxError):
            may_name_paths = self._config and configured_paths.may_name_paths(self._config, folder, common)
            if may_name_paths and (repository := Repository.at(folder)):
                self._protect_configured_paths(repository, [common])

    def _protect_configured_paths(self, repository: Repository, covered: list[str]) -> None:
        """Protect the paths that git's config names, in a repository that the agent may not commit to."""
        self._placeholders.append(placeholders := Placeholders(repository, self._agent, self._root))
        paths = configured_paths.by_config(repository.config, repository.work_tree, repository)
        placeholders.protect(self._read_only, paths, covered)

    def _share(self, repository: Repository) -> None:
        """Let the agent commit to a repository, and to its submodules and its work trees inside the checkout."""
        repository.check()
        tree, common = repository.work_tree, repository.common
        if not os.access(common, os.W_OK):
            self._notes.append(f"You cannot write to {common}, so neither can the agent.")
            self._make_git_read_only(tree)
            return
        session = self._sessions[tree] = RepoSession(repository, self._agent, self._root, self._is_shareable)
        # With `git: shared`, git must be able to write its own config.
        config_files = [os.path.join(common, "config"), os.path.join(repository.own, "config.worktree")]
        paths = configured_paths.by_config(repository.config, tree, repository)
        session.placeholders.protect(self._read_only, paths, [common] if self._private_git else config_files)
        if tree == self._root:
            self._tracked.algorithm = repository.algorithm
        if matches := [path for path in self._hidden if files.is_within(path, tree) and os.path.isfile(path)]:
            self._tracked.trust_users_index(repository, staging.plain_index(repository, session.record), matches)
            self._hidden = [path for path in self._hidden if path not in self._tracked.unmasked]
        mount_folder = f"{self._inside}/{len(self._sessions)}" if self._inside else ""
        hooks = Hooks(repository, session.record, self._root, self._listed, self._surroundings)
        if not self._private_git:
            session.share_real_directory(self._root)
            self._shared_git_settings = session.global_hook_settings(mount_folder, hooks)
            return
        replaced = [each.repository.dot_git for each in self._sessions.values()]
        if files.is_within(common, self._root) and not files.is_within(common, *replaced):
            self._hidden = files.outermost([*self._hidden, common])
        hidden = [*self._hidden, *self._listed]
        index_data = session.make_private(
            mount_folder, hidden, [*self.search.patterns, MARKER, notices.NAME], self._started_at, hooks, self._signing
        )
        for path in filter(index.is_safe_path, index.gitlinks(index_data, repository.algorithm)):
            self._share_nested(session, os.path.join(tree, *path.split("/")))
        for other in related_trees(tree, {each.repository.own for each in self._sessions.values()}):
            self._share_nested(session, other)

    def _share_nested(self, parent: RepoSession, folder: str) -> None:
        """Share a submodule or an inner work tree."""
        is_visible = files.is_within(folder, self._root) and not files.is_within(folder, *self._hidden)
        if folder in self._sessions or not is_visible:
            return
        if files.has_no_links(folder) and (repository := Repository.at(folder)):
            self._share(repository)
        else:
            # The user's `git status` enters every submodule, so the agent must not be able to put a .git there.
            parent.placeholders.protect(self._read_only, [ConfiguredPath(folder)])

    def _is_in_real_git_directory(self, path: str) -> bool:
        repositories = (session.repository for session in self._sessions.values())
        return any(files.is_within(path, each.dot_git, each.common) for each in repositories)

    def _close(self, killed: bool) -> list[str]:
        if self._live:
            self._live.stop()
        notes = self._signing.end() if self._signing else []
        for tree, session in reversed(self._sessions.items()):
            notes += self._with_location(tree, session.end(killed))
        for placeholders in self._placeholders:
            placeholders.end()
        return notes

    def _all_notes(self) -> list[str]:
        notes = [line for tree, session in self._sessions.items() for line in self._with_location(tree, session.notes)]
        return notes + self._notes + self._read_only.notes

    def _with_location(self, tree: str, lines: list[str]) -> list[str]:
        return [line if tree == self._root else f"In {files.relative(tree, self._root)}: {line}" for line in lines]
