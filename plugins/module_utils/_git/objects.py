"""Objects: whose stores a repository may borrow from, and bringing an agent's into the person's."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection

from .._model.errors import SandboxError
from .._model.git import render_config
from .._system.checkouts import is_git_directory
from . import files, refs
from .git import Git, lines
from .repository import Repository
from .run_record import Record

OBJECT_FILE = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38,62}|pack/[\w-]+\.(pack|idx)")
# Flaws of old histories, which an agent may have fetched, and which harm nobody.
FORGIVEN = ",".join(
    f"{flaw}=ignore" for flaw in ("zeroPaddedFilemode", "badTimezone", "missingSpaceBeforeDate", "missingTaggerEntry")
)
MOST_LENDERS = 16


def scratch_git(
    repository: Repository, record: Record, settings: dict[str, str] | None = None, **variables: str
) -> Git:
    """Git in a directory that we made, with nobody's configuration. It reads the person's objects, and writes beside them."""
    folder = record.path("scratch")
    if not os.path.exists(folder):
        files.write(os.path.join(folder, "HEAD"), "ref: refs/heads/none\n")
        files.write(os.path.join(folder, "objects", "info", "alternates"), "../../../objects\n")
        shape = [("core.repositoryformatversion", "1"), ("extensions.objectformat", repository.algorithm)]
        files.write(os.path.join(folder, "config"), render_config(shape))
        os.mkdir(os.path.join(folder, "refs"))
        os.mkdir(os.path.join(folder, "objects", "pack"))
    return Git(folder, settings, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", **variables)


def lenders(repository: Repository) -> list[str]:
    """The stores that `clone --shared` or `--reference` left it borrowing from, and theirs in turn."""
    stores, pending = [repository.objects], [repository.objects]
    while pending:
        store = pending.pop(0)
        listing = os.path.join(store, "info", "alternates")
        for line in os.fsdecode(files.read(listing) if files.is_direct(listing) else b"").splitlines():
            if line and not line.startswith("#") and "\0" not in line and len(stores) <= MOST_LENDERS:
                lender = os.path.realpath(os.path.join(store, line))
                if lender not in stores:
                    stores.append(lender)
                    pending.append(lender)
    return stores[1:]


def shares_history(repository: Repository, record: Record, lender: str) -> bool:
    """A planted line names a store with which the repository has no commit in common."""
    if os.path.basename(lender) != "objects" or not is_git_directory(os.path.dirname(lender)):
        return False
    theirs = scratch_git(repository, record, GIT_OBJECT_DIRECTORY=lender)
    try:
        if "commit" in theirs.types_of(refs.objects_of(refs.read(repository))).values():
            return True
        return "commit" in theirs.types_of(repository.git("rev-list", "--all", "--max-parents=0").split()).values()
    except SandboxError:
        return False


class Import:
    """Nothing reaches the person's store before git has named it by its content, checked it, and found it complete."""

    def __init__(self, repository: Repository, record: Record) -> None:
        self._repository, self._record = repository, record
        self._store = os.path.join(record.private, "objects")
        for path in files.files_in(self._store):
            if not OBJECT_FILE.fullmatch(files.relative(path, self._store)):
                os.unlink(path)
        files.remove(os.path.join(self._store, "info"))
        files.write(os.path.join(self._store, "info", "alternates"), "../../../objects\n")
        files.remove(record.path("scratch"))
        self.checked = scratch_git(repository, record)
        self.unchecked = scratch_git(repository, record, GIT_OBJECT_DIRECTORY=self._store)
        self._new_edges = self._edges()

    def _edges(self) -> set[str]:
        """Where a shallow fetch cut history off. The agent may not cut into what the person has."""
        theirs, ours = (_shallow(folder) for folder in (self._record.private, self._repository.common))
        added = theirs - ours
        if added:
            added -= self.checked.types_of(added).keys()
        if ours | added:
            files.write(self._record.path("scratch", "shallow"), lines(sorted(ours | added)))
        return added

    def bring(self, wanted: Collection[str], known: Collection[str]) -> None:
        request = lines([*wanted, *(f"^{name}" for name in known)])
        partial = self._repository.is_partial
        leniency = ["--missing=allow-any"] if partial else []
        arrivals = self._record.path("scratch", "objects", "pack")
        try:
            with open(self._record.path("scratch", "incoming"), "w+b", buffering=0) as pack:
                self.unchecked(
                    "pack-objects",
                    "--revs",
                    "--local",
                    "--stdout",
                    "--quiet",
                    "--delta-base-offset",
                    *leniency,
                    feed=request,
                    into=pack,
                )
                pack.seek(8)
                if any(pack.read(4)):
                    pack.seek(0)
                    self.checked(
                        "index-pack",
                        "--stdin",
                        *(["--fsck-objects", "--promisor"] if partial else [f"--strict={FORGIVEN}"]),
                        feed=pack,
                    )
            self.checked("rev-list", "--objects", "--quiet", *leniency, "--stdin", feed=request)
            os.makedirs(os.path.join(self._repository.objects, "pack"), exist_ok=True)
            self._record_edges()
            # Git finds a pack by its index, so that goes last.
            for name in sorted(os.listdir(arrivals), key=lambda name: name.endswith(".idx")):
                os.replace(os.path.join(arrivals, name), os.path.join(self._repository.objects, "pack", name))
        finally:
            files.remove(arrivals)
            os.mkdir(arrivals)

    def _record_edges(self) -> None:
        if self._new_edges and (arrived := self.checked.types_of(self._new_edges)):
            with files.replacing(os.path.join(self._repository.common, "shallow")) as lock, open(lock, "wb") as file:
                file.write(lines(sorted(_shallow(self._repository.common) | set(arrived))))

    def bring_large_files(self) -> None:
        """Those of git-lfs, each if it is what its name says."""
        for path in files.files_in(os.path.join(self._record.private, "lfs", "objects")):
            name = os.path.basename(path)
            place = os.path.join(self._repository.common, "lfs", "objects", name[:2], name[2:4], name)
            if len(name) == 64 and not os.path.lexists(place) and files.is_direct(place) and _digest(path) == name:
                os.makedirs(os.path.dirname(place), exist_ok=True)
                os.replace(path, place)


def _shallow(git_dir: str) -> set[str]:
    return set(refs.OBJECT_NAME.findall(os.fsdecode(files.read(os.path.join(git_dir, "shallow")))))


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
