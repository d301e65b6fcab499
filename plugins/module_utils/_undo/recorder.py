"""Takes the snapshots before and after a run. Whatever fails here, the run goes on, and the user is told."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Iterator
from typing import BinaryIO

from .._git import files, refs
from .._git.checkout_session import CheckoutSession
from .._git.repository import Repository, git_directories
from .._model.audit import CheckoutChanges, MovedRef
from .._model.plan import UserPolicy
from .._model.policy import DEFAULT_UNDO
from .._model.printable import printable
from . import git_state, pruning, stat_index
from .capture import Capture, latest_snapshot
from .git_state import GitState
from .history import History
from .snapshot import Change, Snapshot, changes, has_same_content
from .store import VERSION, Run, Scope, Store
from .tree import join, split

OWN_REFLOG_MESSAGE = "agent-sandbox: "
MOST_NAMED = 3
# Few enough for one message to root, however long the paths are.
MOST_AUDITED = 100


def file_changes(run: Run, before: Snapshot, after: Snapshot) -> list[Change]:
    return [change for change in changes(before, after) if change.after or change.path not in run["placeholders"]]


def start_run(
    store: Store, agent: str, scope: Scope, before: Snapshot, is_reviewed: bool, undoes: int | None = None
) -> Run:
    """Return the record of a run that starts now. Call this with the store locked, and save the record."""
    return {
        "version": VERSION,
        "number": store.next_number(),
        "agent": agent,
        "undoes": undoes,
        "started": time.time(),
        "scope": scope,
        "before": before.stored_at(),
        "packs": sorted(before.packs()),
        "placeholders": [],
        "is_reviewed": is_reviewed,
        "overlaps": store.live_runs(),
    }


def finish_run(run: Run, before: Snapshot, after: Snapshot) -> list[Change]:
    """Save a run's end, and return its changes to files."""
    changed = file_changes(run, before, after)
    run["ended"], run["after"], run["packs"] = time.time(), after.stored_at(), sorted(before.packs() | after.packs())
    run["changed_files"] = len(changed)
    run["changed_git"] = any(git_state.differ(old, new) for _tree, old, new in git_state.changed_states(before, after))
    before.store.save(run)
    pruning.prune(before.store, run["scope"]["limits"]["size"])
    return changed


class Recorder:
    def __init__(self, home: str, root: str, agent: str, policy: UserPolicy) -> None:
        """Make this before the session begins, so that git looks for changes while the session hides files."""
        self._home, self._root, self._agent, self._policy = home, root, agent, policy
        self._limits = policy.get("undo", DEFAULT_UNDO)
        self._store = Store.of(home, root)
        # What the run changed, once it has ended and if it had snapshots.
        self.changes: CheckoutChanges | None = None
        self._comparison: stat_index.Comparison | None = None
        self._started: tuple[Run, Snapshot, BinaryIO] | None = None
        with contextlib.suppress(OSError):
            if self._limits["enabled"] and (name := stat_index.current(self._store)):
                self._comparison = stat_index.Comparison(self._store, root, name)

    def begin(self, session: CheckoutSession) -> list[str]:
        """Put the first snapshot on disk, and return messages for the user."""
        if not self._limits["enabled"]:
            return []
        try:
            store, scope = Store.create(self._home, self._root), self._scope(session)
            with store.locked():
                capture = Capture(self._root, scope, self._repositories(session), latest_snapshot(store, scope))
                before = capture.take(self._comparison)
                run = start_run(store, self._agent, scope, before, session.held.has_started_watch())
                run["placeholders"] = self._relative(session.placeholders())
                store.save(run)
                self._started = run, before, store.mark_live(run["number"])
        except Exception as error:
            return [printable(f"This run cannot be undone, because its snapshot could not be saved: {error}")]
        return list(map(printable, _uncovered_notes(capture.uncovered)))

    def end(self, session: CheckoutSession, killed: bool) -> list[str]:
        """End the session, record what the run left, and return the messages of both."""
        if not self._started:
            return session.end(killed)
        run, before, live = self._started
        with live:
            agents_refs = self._agents_refs(session)
            notes = session.end(killed)
            try:
                with self._store.locked():
                    run["scope"]["unmasked"] = self._relative(session.tracked_matches())
                    repositories = self._repositories(session)
                    after = Capture(self._root, run["scope"], repositories, before).take(write_index=True)
                    run["killed"] = killed
                    run["moved_by_user"] = {
                        tree: _moved_by_user(session, repositories[tree], old, new, agents_refs[tree])
                        for tree, old, new in git_state.changed_states(before, after)
                        if tree in agents_refs
                    }
                    changed = finish_run(run, before, after)
                    self.changes = _for_audit(changed, before, after)
                    losses = _loss_notes(run["number"], changed, before, after, repositories)
            except Exception as error:
                remedy = f"`agent-sandbox undo {run['number']}` works all the same, and asks first"
                losses = [f"What this run left could not be recorded: {error}. {remedy}."]
        with contextlib.suppress(OSError):
            pruning.prune_other_checkouts(self._home)
        return notes + list(map(printable, losses))

    def _relative(self, paths: list[str]) -> list[str]:
        return sorted({files.relative(path, self._root) for path in paths if files.is_within(path, self._root)})

    def _repositories(self, session: CheckoutSession) -> dict[str, Repository]:
        return {files.relative(each.work_tree, self._root): each for each in session.repositories()}

    def _scope(self, session: CheckoutSession) -> Scope:
        committable = [repository.work_tree for repository in session.repositories()]
        trees, git_dirs = [], []
        for folder in (*committable, *session.read_only_repositories):
            if not os.path.lexists(dot_git := os.path.join(folder, ".git")):
                git_dirs.append(folder)
            elif not os.path.islink(dot_git):
                trees.append(folder)
                git_dirs += [dot_git, *git_directories(folder)]
        return {
            "limits": self._limits,
            "patterns": self._policy["patterns"],
            "hold": self._policy.get("hold", []),
            "omitted": self._relative([*session.hidden_paths(), *git_dirs]),
            "unmasked": self._relative(session.tracked_matches()),
            "repositories": self._relative(trees),
            "committable": self._relative(committable),
            "private_git": self._policy["git"] == "private",
        }

    def _agents_refs(self, session: CheckoutSession) -> dict[str, refs.Refs]:
        found = {}
        for tree, private in session.git_dirs().items():
            with contextlib.suppress(*files.ERRORS):
                found[files.relative(tree, self._root)] = refs.read_files(private, private)
        return found


def _for_audit(changed: list[Change], before: Snapshot, after: Snapshot) -> CheckoutChanges:
    moved = [
        MovedRef(repository=tree, name=name, before=old["refs"].get(name, ""), after=new["refs"].get(name, ""))
        for tree, old, new in git_state.changed_states(before, after)
        for name in git_state.changed_refs(old, new)
    ]
    paths = [change.path for change in changed]
    return {
        "file_count": len(paths),
        "files": paths[:MOST_AUDITED],
        "ref_count": len(moved),
        "refs": moved[:MOST_AUDITED],
    }


def _moved_by_user(
    session: CheckoutSession, repository: Repository, before: GitState, after: GitState, agents: refs.Refs
) -> list[str]:
    """Return the refs that came from the user, did not end up as the agent's, or have a foreign move in the reflog."""
    followed = session.refs_from_user(repository.work_tree)

    def has_foreign_move(name: str) -> bool:
        for move in reversed(refs.parse_log(files.read(os.path.join(repository.common, "logs", name)))):
            if not move.message.startswith(OWN_REFLOG_MESSAGE):
                return True
            if move.old == before["refs"].get(name) or not move.old.strip("0"):
                break
        return False

    return [
        name
        for name in git_state.changed_refs(before, after)
        if name in followed
        or after["refs"].get(name) != agents.get(name)
        or (name.startswith("refs/heads/") and has_foreign_move(name))
    ]


def _some_of(paths: list[str]) -> str:
    more = len(paths) - MOST_NAMED
    return ", ".join(paths[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _uncovered_notes(uncovered: dict[str, str]) -> Iterator[str]:
    for reason in sorted(set(uncovered.values())):
        paths = sorted(path for path, each in uncovered.items() if each == reason)
        yield f"Undo does not cover {_some_of(paths)}: {reason}."


def _loss_notes(
    number: int, changed: list[Change], before: Snapshot, after: Snapshot, repositories: dict[str, Repository]
) -> list[str]:
    """Speak up if uncommitted files were deleted, reset or gutted. An ordinary edit is what the user asked for."""
    affected = [
        (path, old, new)
        for path, old, new in changed
        if old and old.is_file and old.size and not old.in_git and not (new and has_same_content(old, new))
    ]
    # A file whose content is still there under another name was only moved.
    moved = {new.digest for _path, _old, new in changed if new and new.digest}
    affected = [(path, old, new) for path, old, new in affected if old.digest not in moved]
    committed: set[str] = set()
    for tree in before.repositories.keys() & after.repositories.keys() & repositories.keys() if affected else ():
        history = History(repositories[tree].work_tree, repositories[tree])
        heads = before.repositories[tree].head, after.repositories[tree].head
        committed.update(join(tree, name) for name in history.differing(*heads))
    destroyed = [
        path
        for path, old, new in affected
        if old.is_kept
        and ".git" not in split(path)[0].split("/")
        and (not new or not stat.S_ISREG(new.mode) or new.size < old.size / 2 or (new.in_git and path not in committed))
    ]
    notes = []
    if destroyed:
        notes.append(f"Uncommitted work in {_some_of(destroyed)} is gone. To get it back: agent-sandbox undo {number}")
    if lost := [path for path, old, _new in affected if not old.is_kept]:
        notes.append(f"The run changed or deleted {_some_of(lost)}, which undo does not cover.")
    return notes
