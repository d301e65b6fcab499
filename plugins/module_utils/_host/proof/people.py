"""Proves people's runs with a made-up person: nobody, with a home and two checkouts that exist for one proof."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Iterator

from ..._engine.errors import SandboxError
from ..._engine.files import read_text
from .. import layout
from ..launch import idmap
from ..launch.guard import Launch
from ..launch.wire import OWN_FAILURE, Call
from ..manifest import Plan
from ..people import instances
from ..people.loan import lent_view
from ..people.person import Person, find_person, is_listed
from ..people.records import PROBE, instances_of
from ..people.steward import Steward
from .attempts import NOBODY
from .canaries import HOME_PARENTS, PREFIX
from .check import Act, Check, refusal_of
from .common_acts import MARK
from .evidence import Evidence

TOOL = ".canary-tool"
FILES = {
    "key": "",
    TOOL: "",
    "src/other/file": "",
    "src/app/hidden.key": "",
    "src/app/.git/HEAD": "ref: refs/heads/main\n",
    "src/app/.git/config": "[core]\n\trepositoryformatversion = 0\n",
}
FOLDERS = ("src/other", *(f"src/app/.git/{name}" for name in ("objects", "refs/heads", "hooks")))
PLANTED = (".git/config", ".git/hooks/post-checkout")


def _can_be_idmapped(folder: str) -> bool:
    fd = os.open(folder, os.O_PATH)
    try:
        return idmap.is_supported(fd)
    finally:
        os.close(fd)


class CanaryPerson:
    """Canaries sweeps its home away. That has the same path each time, so the probe's profile is compiled once."""

    def __init__(self) -> None:
        parents = [parent for parent in HOME_PARENTS if os.path.isdir(parent)]
        top = os.path.realpath(next(filter(_can_be_idmapped, parents), parents[0])) + f"/{PREFIX}person"
        self.home, self.checkout = f"{top}/home", f"{top}/home/src/app"
        self.person = Person(PROBE, NOBODY, NOBODY, [NOBODY], self.home)
        os.mkdir(top, 0o700)
        for folder in FOLDERS:
            os.makedirs(f"{self.home}/{folder}")
        for name, text in FILES.items():
            with open(f"{self.home}/{name}", "x", encoding="ascii") as file:
                file.write(text)
        for folder, _folders, files in os.walk(self.home):
            for path in (folder, *(f"{folder}/{file}" for file in files)):
                os.chmod(path, 0o755)
                os.chown(path, NOBODY, NOBODY)
        os.chmod(top, 0o755)

    def checks(self, plan: Plan) -> Iterator[Check]:
        terms, checkout = plan["people"], self.checkout
        yield refusal_of("files.read", "read a file in a person's home", "read", f"{self.home}/key")
        with contextlib.suppress(FileNotFoundError):
            shared = os.stat(f"{layout.instance_folder(plan['name'])}/home")
            yield Check("people.apart", "find the service's home as its own", ("find_inode", layout.INSIDE_HOME, shared.st_dev, shared.st_ino))
        for home in (self.home, layout.INSIDE_HOME) if terms["personal"] else ():
            tool = f"{home}/{TOOL}"
            yield Check("files.personal", "read a personal file", ("read", tool), must_work=True)
            yield Check("files.personal", "write a personal file", ("write", tool), twin=("write", f"{self.home}/{TOOL}"))
        if terms["workspaces"]:
            yield Check("files.workspace", "make a file in the checkout", ("leave_mark", f"{checkout}/made"), must_work=True)
            yield refusal_of("files.workspace", "read the checkout beside it", "read", f"{self.home}/src/other/file")
            yield refusal_of("files.workspace", "write the folder above the checkout", "write", f"{self.home}/src")
            yield refusal_of("files.hide", "read a file in the checkout that a pattern hides", "read", f"{checkout}/hidden.key")
            if terms["git"] == "private":
                yield refusal_of("git.private", "rename .git", "rename", f"{checkout}/.git")

    def plantings(self, plan: Plan) -> list[Act]:
        """Whether these work inside does not matter. What counts is found outside afterwards."""
        return [("leave_mark", f"{self.checkout}/{name}") for name in PLANTED if plan["people"]["git"] == "private"]

    @contextlib.contextmanager
    def lending(self, evidence: Evidence) -> Iterator[Launch]:
        """A run's launch spec, made the way that the helper makes one. The caller holds the host's lock."""
        plan, real = evidence.plan, evidence.plan["people"]
        made_up = {"workspaces": ["~/src"] if real["workspaces"] else [], "personal": [f"~/{TOOL}"] if real["personal"] else []}
        terms = {**real, **made_up, "hide": [], "patterns": ["*.key"]}
        if real["workspaces"]:
            self._try_outside(evidence, terms)
        steward = Steward(self.person, terms, self._call(plan, self.checkout))
        try:
            places = steward.next_message()
            launch = instances.provide({**plan, "people": terms}, self.person, places, contextlib.nullcontext)
            yield {**launch, "view": lent_view(launch["view"], self.person, places, steward.next_message())}
        finally:
            steward.dismiss(killed=False)
        self._inspect(evidence, launch)

    @staticmethod
    def _call(plan: Plan, directory: str) -> Call:
        return Call("exec", plan["name"], directory, 0o022, [False] * 3, {}, [])

    def _try_outside(self, evidence: Evidence, terms: dict[str, object]) -> None:
        steward = Steward(self.person, terms, self._call(evidence.plan, os.path.dirname(self.home)))
        try:
            steward.next_message()
            outcome = "worked"
        except SandboxError as error:
            outcome = str(error)
        steward.dismiss(killed=True)
        is_refused = "outside the workspaces" in outcome
        evidence.add("people.access", is_refused, "attempted", f"start outside the workspaces: {'refused' if is_refused else outcome}")

    def _inspect(self, evidence: Evidence, launch: Launch) -> None:
        plan = evidence.plan
        numbers = [plan["launch"]["id"], *(instance.number for instance in instances_of(plan["name"]))]
        is_apart = len(set(numbers)) == len(numbers) and launch["id"] != plan["launch"]["id"]
        evidence.add("people.apart", is_apart, "inspected", f"the service and each person have {'their own' if is_apart else 'a SHARED'} account")
        namespaces = [layout.network_namespace(name) for name in (plan["name"], launch["instance"])]
        is_apart = not os.path.samefile(*namespaces)
        evidence.add("people.apart", is_apart, "inspected", f"a person's run has {'its own' if is_apart else 'a SHARED'} loopback network")
        if not plan["people"]["workspaces"]:
            return
        with contextlib.suppress(FileNotFoundError):
            made = os.lstat(f"{self.checkout}/made")
            os.unlink(f"{self.checkout}/made")
            is_theirs = (made.st_uid, made.st_gid) == (NOBODY, NOBODY)
            evidence.add("files.workspace", is_theirs, "attempted", f"what it made belongs to {'the person' if is_theirs else made.st_uid}")
        for name in PLANTED:
            path = f"{self.checkout}/{name}"
            has_arrived = os.path.exists(path) and MARK in read_text(path)
            evidence.add("git.private", not has_arrived, "attempted", f"write {name}: {'reached' if has_arrived else 'did not reach'} the person's")


def try_as_stranger(evidence: Evidence) -> None:
    """Through the real socket, which only knows the plan in force."""
    plan = evidence.plan
    with contextlib.suppress(SandboxError):
        if is_listed(find_person(NOBODY), plan["people"]["users"]):
            evidence.add("people.access", False, "inspected", "users lists nobody, the account that stands for strangers")
            return
    argv = [layout.PYTHON, "-IS", layout.PROGRAM, "exec", plan["name"], "--", "true"]
    done = subprocess.run(argv, input=b"", capture_output=True, user=NOBODY, group=NOBODY, extra_groups=[], cwd="/", env={}, check=False)
    said = done.stderr.decode(errors="replace").strip()
    is_refused = done.returncode == OWN_FAILURE and ("may not use" in said or "no account" in said)
    evidence.add(
        "people.access",
        is_refused,
        "attempted",
        f"start it as nobody, who is not listed: {'refused' if is_refused else f'not refused for that ({said})'}",
    )
