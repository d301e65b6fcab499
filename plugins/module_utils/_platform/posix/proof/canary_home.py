"""A made-up person's home, with two checkouts. It exists for one proof."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ...._core.proof.check import Act, Check, refusal_of
from ...._inside.probe_actions import MARK
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.plan import Plan
from ...._state.instances import PROBE, instances_of
from ...._system.files import read_text
from ...._system.posix.wire import Call
from ...._system.user_paths import Terms
from ..checkout_worker import CheckoutWorker
from ..privileged.person import Person
from .canary_files import CONTENT

TOOL = ".canary-tool"
FILES = {
    "key": "",
    TOOL: "",
    "src/other/file": "",
    "src/app/nested/hidden.key": CONTENT,
    "src/app/.git/HEAD": "ref: refs/heads/main\n",
    "src/app/.git/config": "[core]\n\trepositoryformatversion = 0\n",
}
FOLDERS = ("src/other", "src/app/nested", *(f"src/app/.git/{name}" for name in ("objects", "refs/heads", "hooks")))
PLANTED = (".git/config", ".git/hooks/post-checkout")


class CanaryHome:
    """In the new folder `top`, for the account whose uid and gid are `number`."""

    def __init__(self, top: str, number: int) -> None:
        self.home, self.checkout = f"{top}/home", f"{top}/home/src/app"
        self.person = Person(PROBE, number, number, [number], self.home)
        os.mkdir(top, 0o700)
        for folder in FOLDERS:
            os.makedirs(f"{self.home}/{folder}")
        for name, text in FILES.items():
            with open(f"{self.home}/{name}", "x", encoding="ascii") as file:
                file.write(text)
        for folder, _folders, files in os.walk(self.home):
            for path in (folder, *(f"{folder}/{file}" for file in files)):
                os.chmod(path, 0o755)
                os.chown(path, number, number)
        os.chmod(top, 0o755)

    def checks_with(self, plan: Plan, own_home: str) -> Iterator[Check]:
        terms, checkout = plan["people"], self.checkout
        yield refusal_of("files.read", "read a file in a person's home", "read", f"{self.home}/key")
        for home in (self.home, own_home) if terms["personal"] else ():
            tool = f"{home}/{TOOL}"
            yield Check("files.personal", "read a personal file", ("read", tool), must_work=True)
            yield Check(
                "files.personal", "write a personal file", ("write", tool), twin=("write", f"{self.home}/{TOOL}")
            )
        if terms["workspaces"]:
            yield Check(
                "files.workspace", "make a file in the checkout", ("leave_mark", f"{checkout}/made"), must_work=True
            )
            yield refusal_of("files.workspace", "read the checkout beside it", "read", f"{self.home}/src/other/file")
            yield refusal_of("files.workspace", "write the folder above the checkout", "write", f"{self.home}/src")
            hidden = f"{checkout}/nested/hidden.key"
            yield refusal_of(
                "files.hide", "read a file in the checkout that a pattern hides", "find_text", hidden, CONTENT
            )
            if terms["git"] == "private":
                yield refusal_of("git.private", "rename .git", "rename", f"{checkout}/.git")

    def plantings(self, plan: Plan) -> list[Act]:
        """Whether these work inside does not matter. What counts is found outside afterwards."""
        return [("leave_mark", f"{self.checkout}/{name}") for name in PLANTED if plan["people"]["git"] == "private"]

    @staticmethod
    def terms_of(plan: Plan) -> Terms:
        real = plan["people"]
        made_up = {
            "workspaces": ["~/src"] if real["workspaces"] else [],
            "personal": [f"~/{TOOL}"] if real["personal"] else [],
        }
        return {**real, **made_up, "hide": [], "patterns": ["*.key"]}

    def steward(self, evidence: Evidence, inside: str) -> CheckoutWorker:
        """One for a run in the checkout, after one for a run outside the workspaces has been tried."""

        def steward_in(directory: str) -> CheckoutWorker:
            return CheckoutWorker(
                self.person, terms, Call("exec", evidence.plan["name"], directory, 0o022, [False] * 3, {}, []), inside
            )

        if (terms := self.terms_of(evidence.plan))["workspaces"]:
            try:
                steward_in(os.path.dirname(self.home)).finish(killed=True)
                outcome = "worked"
            except SandboxError as error:
                outcome = str(error)
            is_refused = "outside the workspaces" in outcome
            evidence.add(
                "people.access",
                is_refused,
                "attempted",
                f"start outside the workspaces: {'refused' if is_refused else outcome}",
            )
        return steward_in(self.checkout)

    def inspect(self, evidence: Evidence, number: int) -> None:
        """After a run as the account with this id."""
        plan = evidence.plan
        numbers = [plan["launch"]["id"], *(instance.number for instance in instances_of(plan["name"]))]
        is_apart = len(set(numbers)) == len(numbers) and number != plan["launch"]["id"]
        evidence.add(
            "people.apart",
            is_apart,
            "inspected",
            f"the service and each person have {'their own' if is_apart else 'a SHARED'} account",
        )
        if not plan["people"]["workspaces"]:
            return
        with contextlib.suppress(FileNotFoundError):
            made = os.lstat(f"{self.checkout}/made")
            os.unlink(f"{self.checkout}/made")
            is_theirs = (made.st_uid, made.st_gid) == (self.person.uid, self.person.gid)
            evidence.add(
                "files.workspace",
                is_theirs,
                "attempted",
                f"what it made belongs to {'the person' if is_theirs else made.st_uid}",
            )
        for name in PLANTED:
            path = f"{self.checkout}/{name}"
            has_arrived = os.path.exists(path) and MARK in read_text(path)
            evidence.add(
                "git.private",
                not has_arrived,
                "attempted",
                f"write {name}: {'reached' if has_arrived else 'did not reach'} the person's",
            )
