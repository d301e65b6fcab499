"""An agent's visit to a person's checkout: what to mount for it, and what to do when it has gone. Runs as the person."""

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
from . import config, configured_paths, files, git, hiding, index, protection, staging, tracked
from . import repository as layout
from .config import Config
from .configured_paths import Named
from .placeholders import Claim
from .repo_session import RepoSession
from .repository import Repository
from .review import Review


class PreparedCheckout(NamedTuple):
    mounts: list[GitMount]
    hidden: list[str]
    git_config: list[tuple[str, str]]
    notes: list[str]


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
    ) -> None:
        """An empty `inside` is for systems without mounts: the private directories then name real paths.

        `listed` are the paths that the policy hides by name, which the caller covers.
        `on_folder` is called with each folder that is searched for the patterns in `hide`.
        """
        self._root, self._agent, self._private_git = root, agent, private_git
        self._inside, self._is_shareable = inside, is_shareable
        self.search = hiding.Search(root, hide, on_folder)
        self._since = 0
        self._loans: dict[str, RepoSession] = {}
        self._hidden: list[str] = []
        self._listed = list(listed)
        # Matches that git holds, and which are therefore not covered.
        self._tracked_matches: set[str] = set()
        # Those of them that the person's own index lists, with the same in the agent's other work trees.
        # They stay uncovered for the whole run, so that the agent can edit them.
        self._editable: set[str] = set()
        self._tracked_names: set[str] = set()
        self._indexes = tracked.AgentsIndexes(root)
        self._notes: list[str] = []
        self._protection = protection.Protection(root)
        # In repositories that are not lent.
        self._claims: list[Claim] = []
        # The person's and the checkout's. None without git.
        self._settings: Config | None = None
        self._review = Review(root, self._protection, self._is_real)

    def begin(self) -> PreparedCheckout:
        self._since = time.time_ns()
        try:
            self._prepare()
        except BaseException as error:
            told = self._all_notes() + self._close(killed=True)
            if not isinstance(error, (OSError, SandboxError)):
                raise
            cause = (
                str(error)
                if isinstance(error, SandboxError)
                else f"{self._root} cannot be prepared for the agent: {error}."
            )
            raise SandboxError("\n".join(map(printable, [cause, *told]))) from None
        lent = [mount for loan in self._loans.values() for mount in loan.mounts]
        self._indexes.mounted = {mount.target: mount.source for mount in lent}
        self._hidden = self.matches_to_mask(self._hidden)
        covered = [*(mount.target for mount in lent if mount.source != mount.target), *self._hidden]
        # What is mounted later lies on top, so a protected folder comes before a private directory in it.
        mounts = [
            GitMount(path, path, False) for path in self._protection.outermost() if not files.is_within(path, *covered)
        ]
        return PreparedCheckout(
            mounts + lent, self._hidden, config.for_sandbox(self._settings), list(map(printable, self._all_notes()))
        )

    def matches_to_mask(self, matches: list[str]) -> list[str]:
        """Return the matches that must be covered."""
        candidates = [path for path in matches if path not in self._editable]
        unmodified = set(self._indexes.unmodified(candidates))
        self._tracked_matches |= unmodified
        # The agent writes these indexes, so any other file is judged again whenever it is written.
        self._editable.update(path for path in unmodified if self._indexes.name_in_tree(path) in self._tracked_names)
        return [path for path in candidates if path not in unmodified]

    def tracked_matches(self) -> list[str]:
        """Return the matches that stay uncovered."""
        return sorted(self._tracked_matches)

    def is_being_checked_out(self, path: str) -> bool:
        return self._indexes.is_being_written(path)

    def git_dirs(self) -> dict[str, str]:
        """Each work tree's private git directory."""
        return {tree: loan.record.private for tree, loan in self._loans.items() if self._private_git}

    def end(self, killed: bool) -> list[str]:
        """Call once every process of the run is dead."""
        told = self._close(killed) + self._review.lines(self._since, "New or changed", disarm=self._private_git)
        return list(map(printable, told))

    def _prepare(self) -> None:
        root = self._root
        if self._private_git and (git_dir := layout.enclosing_git_directory(root)):
            raise SandboxError(
                f"{git_dir} is a git directory, in which the agent could plant hooks. Start in one of its work trees."
            )
        top = enclosing_checkout(root) or root
        # Only a mount can hold a link in place.
        self._hidden = [path for path in self.search.everything() if self._inside or files.is_direct(path)]
        repository = Repository.at(top) if git.is_installed() else None
        self._settings = repository.config if repository else Config() if git.is_installed() else None
        if repository and top == root and not repository.is_bare:
            self._lend(repository)
        else:
            self._freeze(root)
            if repository:
                self._guard(repository, [])
            elif self._settings:
                self._protection.add(configured_paths.by_config(self._settings, top, None), make=False)
        # Before nested repositories are made read-only, since the review passes over those.
        if cut_off := [since for loan in self._loans.values() for since in loan.cut_off]:
            self._notes += self._review.lines(
                min(cut_off), "Changed since a run that was cut off", disarm=self._private_git
            )
        for folder in layout.repositories_beneath(root, 1 if self._loans else 2, self._loans.__contains__):
            self._freeze(folder)

    def _freeze(self, folder: str) -> None:
        """A repository that the agent may read, but not use."""
        if not self._private_git:
            return
        if not os.path.lexists(pointer := os.path.join(folder, ".git")):
            self._protection.add([Named(folder)] * is_git_directory(folder), make=False)
            return
        own, common = layout.git_directories(folder)
        self._protection.add(map(Named, (pointer, own, common)), make=False)
        with contextlib.suppress(SandboxError):
            if (
                self._settings
                and configured_paths.may_name_paths(self._settings, folder, common)
                and (repository := Repository.at(folder))
            ):
                self._guard(repository, [common])

    def _guard(self, repository: Repository, covered: list[str]) -> None:
        """Protects what git names in a repository that is not lent."""
        self._claims.append(claim := Claim(repository, self._agent, self._root))
        self._protect(claim, configured_paths.by_config(repository.config, repository.work_tree, repository), covered)

    def _protect(self, claim: Claim, wanted: Iterable[Named], covered: Iterable[str] = ()) -> None:
        claim.extend(lambda: self._protection.add(wanted, make=True, covered=covered))

    def _lend(self, repository: Repository) -> None:
        repository.check()
        tree, common = repository.work_tree, repository.common
        if not os.access(common, os.W_OK):
            self._notes.append(f"You cannot write to {common}, so neither can the agent.")
            self._freeze(tree)
            return
        loan = self._loans[tree] = RepoSession(repository, self._agent, self._root, self._is_shareable)
        # Shared git must be able to write its own configuration.
        covered = (
            [common]
            if self._private_git
            else [os.path.join(common, "config"), os.path.join(repository.own, "config.worktree")]
        )
        self._protect(loan.claim, configured_paths.by_config(repository.config, tree, repository), covered)
        if tree == self._root:
            self._indexes.algorithm = repository.algorithm
        if matches := [path for path in self._hidden if files.is_within(path, tree) and os.path.isfile(path)]:
            index_data = staging.plain_index(repository, loan.record)
            unmodified = tracked.unmodified(index_data, repository.algorithm, tree, matches)
            self._tracked_matches.update(unmodified)
            self._editable.update(unmodified)
            self._tracked_names.update(files.relative(path, tree) for path in unmodified)
            self._hidden = [path for path in self._hidden if path not in self._tracked_matches]
        if not self._private_git:
            loan.share(self._root)
            return
        if files.is_within(common, self._root) and not files.is_within(
            common, *(each.repository.dot_git for each in self._loans.values())
        ):
            self._hidden = files.outermost([*self._hidden, common])
        staged = loan.make_private(
            self._inside and f"{self._inside}/{len(self._loans)}",
            [*self._hidden, *self._listed],
            self.search.patterns,
            self._since,
        )
        for path in filter(index.is_safe_path, index.gitlinks(staged, repository.algorithm)):
            self._lend_within(loan, os.path.join(tree, *path.split("/")))
        for other in layout.related_trees(tree, {each.repository.own for each in self._loans.values()}):
            self._lend_within(loan, other)

    def _is_open(self, folder: str) -> bool:
        return (
            folder not in self._loans
            and files.is_within(folder, self._root)
            and not files.is_within(folder, *self._hidden)
        )

    def _lend_within(self, around: RepoSession, folder: str) -> None:
        """A submodule or an inner work tree. The person's `git status` enters each submodule, so none may get a `.git` of the agent's."""
        if not self._is_open(folder):
            return
        if files.is_direct(folder) and (repository := Repository.at(folder)):
            self._lend(repository)
        else:
            self._protect(around.claim, [Named(folder)])

    def _is_real(self, path: str) -> bool:
        repositories = [loan.repository for loan in self._loans.values()]
        return files.is_within(
            path, *(each for repository in repositories for each in (repository.dot_git, repository.common))
        )

    def _close(self, killed: bool) -> list[str]:
        told = [line for tree, loan in reversed(self._loans.items()) for line in self._placed(tree, loan.end(killed))]
        for claim in self._claims:
            claim.end()
        return told

    def _all_notes(self) -> list[str]:
        return [
            *(line for tree, loan in self._loans.items() for line in self._placed(tree, loan.notes)),
            *self._notes,
            *self._protection.notes,
        ]

    def _placed(self, tree: str, lines: list[str]) -> list[str]:
        return [line if tree == self._root else f"In {files.relative(tree, self._root)}: {line}" for line in lines]
