"""An agent's visit to a person's checkout: what to mount for it, and what to do when it has gone. Runs as the person."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from .._engine.errors import SandboxError
from . import attention, config, disarming, files, git, hiding, index, layout, objects, protection
from .config import Config
from .layout import Repository
from .loan import Loan
from .protection import Named
from .words import listing, printable


class Mount(NamedTuple):
    source: str
    # In the checkout, beneath `inside`, or the same as `source`.
    target: str
    write: bool


class Opening(NamedTuple):
    mounts: list[Mount]
    hidden: list[str]
    git_config: list[tuple[str, str]]
    notes: list[str]


def find_root(directory: str, is_shareable: Callable[[str], bool]) -> str:
    top = layout.enclosing_checkout(directory)
    return top if top and is_shareable(top) else directory


class Visit:
    def __init__(self, root: str, *, agent: str, private_git: bool, hide: list[str], inside: str, is_shareable: Callable[[str], bool]) -> None:
        """An empty `inside` is for systems without mounts: the private directories then name real paths."""
        self._root, self._agent, self._private_git = root, agent, private_git
        self._patterns, self._inside, self._is_shareable = hide, inside, is_shareable
        self._since = 0
        self._loans: list[Loan] = []
        self._mounts: list[Mount] = []
        self._hidden: list[str] = []
        self._notes: list[str] = []
        self._protected: set[str] = set()
        # What needs a name in the checkout's top folder, and so cannot be pinned.
        self._watched: list[str] = []
        self._stand_ins: set[str] = set()

    def begin(self) -> Opening:
        self._since = time.time_ns()
        try:
            settings = self._prepare()
        except BaseException as error:
            self._close(killed=True)
            if isinstance(error, OSError):
                raise SandboxError(printable(f"{self._root} cannot be prepared for the agent: {error}.")) from None
            if isinstance(error, SandboxError):
                raise SandboxError(printable(str(error))) from None
            raise
        covers = [mount.target for mount in self._mounts if mount.source != mount.target]
        # What is mounted later lies on top, so a protected folder comes before a private directory in it.
        protected = [path for path in sorted(self._protected) if not any(files.is_within(path, each) for each in (*covers, *self._hidden))]
        outermost = [path for path in protected if not any(path != each and files.is_within(path, each) for each in protected)]
        mounts = [mount for mount in self._mounts if not any(files.is_within(mount.target, each) for each in self._hidden)]
        return Opening([*(Mount(path, path, False) for path in outermost), *mounts], self._hidden, settings, list(map(printable, self._notes)))

    def git_dirs(self) -> dict[str, str]:
        """Each work tree's private git directory."""
        return {loan.repository.work_tree: loan.record.private for loan in self._loans if self._private_git}

    def _prepare(self) -> config.Pairs:
        root = self._root
        self._hidden = hiding.matches(root, self._patterns)
        if self._private_git and (git_dir := layout.enclosing_git_directory(root)):
            raise SandboxError(f"{git_dir} is a git directory, in which the agent could plant hooks. Start in one of its work trees.")
        repository = Repository.at(root) if git.is_installed() else None
        settings: Config | None = None
        if repository and not (repository.is_bare and files.is_within(repository.own, root)):
            settings = repository.config
            self._lend(repository)
        else:
            self._freeze(root)
            if git.is_installed():
                top = layout.enclosing_checkout(root)
                around = repository or (Repository.at(top) if top else None)
                settings = around.config if around else Config()
                hooks = os.path.join(around.common, "hooks") if around else None
                self._protect(list(protection.named_by(settings, top or root, hooks)), None, make=bool(around))
        known = {loan.repository.work_tree for loan in self._loans}
        for folder in layout.repositories_beneath(root, 1 if self._loans else 2, known.__contains__):
            self._freeze(folder)
        if unseen := [loan.unseen_since for loan in self._loans if loan.unseen_since]:
            self._notes += self._review(min(unseen), "Since an earlier run that was cut off", disarm=False)
        return config.for_sandbox(settings)

    def _freeze(self, folder: str) -> None:
        """A repository that the agent may read, but not use."""
        if not self._private_git:
            return
        pointer = os.path.join(folder, ".git")
        if os.path.lexists(pointer):
            self._protect([Named(path) for path in (pointer, *layout.git_directories(folder))], None, make=False)
        elif layout.is_git_directory(folder):
            self._protected.add(folder)

    def _lend(self, repository: Repository) -> None:
        repository.check()
        tree = repository.work_tree
        named = list(protection.named_by(repository.config, tree, os.path.join(repository.common, "hooks")))
        if not os.access(repository.common, os.W_OK):
            self._notes.append(f"You cannot write to {repository.common}, so neither can the agent.")
            self._freeze(tree)
            self._protect(named, None, make=False)
            return
        loan = Loan(repository, self._agent)
        self._loans.append(loan)
        self._notes += self._placed(loan, loan.notes)
        self._protect(named, loan)
        if not self._private_git:
            outside = [folder for folder in (repository.common,) if not files.is_within(folder, self._root)]
            self._mounts += [Mount(folder, folder, True) for folder in outside]
            self._mounts += [Mount(store, store, False) for store in self._lenders(loan) if self._is_shareable(store)]
            return
        for path in index.gitlinks(self._make_private(loan), repository.algorithm):
            self._lend_submodule(loan, path)
        for linked in repository.linked():
            if (other := layout.work_tree_of(linked)) != tree and files.is_within(other, self._root):
                self._freeze(other)

    def _lend_submodule(self, around: Loan, path: str) -> None:
        """The person's `git status` enters each of them, so none may get a `.git` of the agent's."""
        folder = os.path.join(around.repository.work_tree, *path.split("/"))
        if not index.is_safe_path(path) or any(files.is_within(folder, each) for each in self._hidden):
            return
        if files.is_direct(folder) and (repository := Repository.at(folder)):
            self._lend(repository)
        else:
            self._protect([Named(folder)], around)

    def _lenders(self, loan: Loan) -> list[str]:
        stores = objects.lenders(loan.repository)
        sound = [store for store in stores if objects.shares_history(loan.repository, loan.record, store)]
        self._notes += [
            f"{store} is not shown: the repository borrows from it, but has no commit from there." for store in stores if store not in sound
        ]
        self._notes += [
            f"The repository borrows objects from {store}, outside the workspaces. Unless files.read lists that, run: git repack -a -d"
            for store in sound
            if not self._is_shareable(store)
        ]
        return sound

    def _make_private(self, loan: Loan) -> bytes:
        repository, record = loan.repository, loan.record
        place = f"{self._inside}/{len(self._loans)}"

        def show(source: str, name: str, write: bool = False) -> str:
            self._mounts.append(Mount(source, f"{place}/{name}" if self._inside else source, write))
            return self._mounts[-1].target

        stores = [show(repository.objects, "objects")]
        # git-lfs looks for its files beside the stores that git borrows from.
        if files.is_folder(large := os.path.join(repository.common, "lfs", "objects")):
            show(large, "lfs/objects")
        if os.path.lexists(alternates := os.path.join(repository.objects, "info", "alternates")) and self._inside:
            # Git would follow it to paths that are not there, and complain at every command.
            files.write(record.path("nothing"), b"")
            if files.is_direct(alternates):
                show(record.path("nothing"), "objects/info/alternates")
        for number, store in enumerate(self._lenders(loan)):
            if not self._is_shareable(store):
                stores.append(store)
                continue
            stores.append(show(store, f"lender-{number}/objects"))
            if self._inside and os.path.isfile(alternates := os.path.join(store, "info", "alternates")) and files.is_direct(alternates):
                show(record.path("nothing"), f"lender-{number}/objects/info/alternates")
        data = loan.make_private(stores, self._hidden, self._since)
        if repository.own == repository.dot_git:
            self._mounts.append(Mount(record.private, repository.dot_git, True))
        else:
            files.write(record.path("pointer"), f"gitdir: {show(record.private, 'git', write=True)}\n")
            self._mounts.append(Mount(record.path("pointer"), repository.dot_git, False))
            covered = [mount.target for mount in self._mounts] + self._hidden
            if files.is_within(repository.common, self._root) and not any(files.is_within(repository.common, each) for each in covered):
                self._hidden = [path for path in self._hidden if not files.is_within(path, repository.common)] + [repository.common]
        return data

    def _protect(self, named: list[Named], loan: Loan | None, make: bool = True) -> None:
        real = [folder for each in self._loans for folder in (each.repository.common,) if self._private_git]
        for each in named:
            path, links = protection.trace(each.path)
            # A link can be replaced unless the folder that holds it is read-only.
            for exposed in (*links, path):
                if not files.is_within(exposed, self._root) or any(files.is_within(exposed, folder) for folder in real):
                    continue
                if not self._private_git and each.is_file and loan and files.is_within(exposed, loan.repository.common):
                    continue
                target = os.path.dirname(exposed) if exposed in links else exposed
                if target == self._root:
                    self._watched.append(exposed)
                    self._notes.append(f"Your git runs or obeys {exposed}, which cannot be made read-only. Name a real path beneath the checkout.")
                elif make or os.path.lexists(target):
                    target, made = protection.stand_in(Named(target, each.is_file))
                    self._protected.add(target)
                    if made and loan:
                        loan.remember(made)
                    elif made:
                        self._stand_ins.update(made)

    def end(self, killed: bool) -> list[str]:
        """Call once every process of the run is dead."""
        told = self._close(killed)
        return [printable(line) for line in told + self._review(self._since, "New or changed", disarm=self._private_git)]

    def _close(self, killed: bool) -> list[str]:
        told = [line for loan in reversed(self._loans) for line in self._placed(loan, loan.end(killed))]
        protection.clear_away(self._stand_ins)
        return told

    def _placed(self, loan: Loan, lines: list[str]) -> list[str]:
        where = files.relative(loan.repository.work_tree, self._root)
        return [f"In {where}: {line}" if where else line for line in lines]

    def _review(self, since: int, heading: str, disarm: bool) -> list[str]:
        found = attention.look(self._root, since)
        changed = found.changed + [path for path in self._watched if path != self._root and attention.is_newer(path, since)]
        lent = {loan.repository.work_tree for loan in self._loans}
        beyond_reach = [*self._protected, *(loan.repository.common for loan in self._loans if self._private_git)]
        aside: list[str] = []
        for folder in found.repositories:
            pointer = os.path.join(folder, ".git")
            if folder in lent or any(files.is_within(pointer, each) for each in beyond_reach):
                continue
            try:
                git_dirs = [each for each in disarming.directories(folder) if files.is_within(each, self._root)]
                git_dirs = [each for each in git_dirs if files.is_folder(each) and not any(files.is_within(each, other) for other in beyond_reach)]
                if disarming.is_altered(folder, git_dirs, since):
                    changed.append(pointer if os.path.lexists(pointer) else folder)
                    aside += [path for git_dir in git_dirs if disarm and git.is_installed() for path in disarming.disarm(git_dir)]
            except (OSError, SandboxError):
                changed.append(pointer)

        def names(paths: list[str]) -> str:
            return listing(sorted({files.relative(path, self._root) for path in paths}, key=lambda name: (name.count("/"), name)))

        told = [f"{heading}, and acted on by editors, shells, git or agents: {names(changed)}"] if changed else []
        told += [f"Set aside, as git would run commands from them: {names(aside)}"] if aside else []
        return told + ["The checkout is too large to search whole for such files."] * (not found.is_complete)
