"""A made-up person's home, with two checkouts. It exists for one proof."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ...._core.proof.check import Action, Check, must_fail_inside, must_work
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.forbidden import USER_STATE
from ...._model.messages import Call
from ...._model.plan import Plan, user_policy
from ...._model.policy import DEFAULT_UNDO
from ...._state.instances import PROBE, instances_of
from ...._system.files import read_text
from ..checkout_worker import work
from ..privileged.person import Person
from ..privileged.worker_process import CheckoutWorker
from .canaries import CONTENT, PREFIX
from .probe_process import nobody
from .signing_checks import GIT_CONFIG, KEY_FILE

PERSONAL_FILE = ".canary-tool"
SKILL, LINKED_RULES = ".canary-skill", ".canary-rules.md"
# The probe appends MARK to these. The first two have a private copy, and the last is put back after the run.
HELD_FILES = (".envrc", ".vscode/tasks.json", "nested/.envrc")
# A file among the snapshots, and a link to them that the policy names as a personal path.
SNAPSHOT, LINKED_SNAPSHOTS = "snapshot", ".canary-snapshots"
FILES = {
    **{f"src/app/{name}": "" for name in HELD_FILES},
    "src/app/.gitignore": ".envrc\n",
    f"{USER_STATE}/{SNAPSHOT}": CONTENT,
    "login": CONTENT,
    f"{SKILL}/SKILL.md": "",
    f"{SKILL}/.env": CONTENT,
    "key": "",
    ".gitconfig": GIT_CONFIG,
    KEY_FILE: "",
    PERSONAL_FILE: "",
    "src/other/file": "",
    "src/app/nested/hidden.key": CONTENT,
    "src/app/.git/HEAD": "ref: refs/heads/main\n",
    "src/app/.git/config": "[core]\n\trepositoryformatversion = 0\n",
}
GIT_FOLDERS = [f"src/app/.git/{name}" for name in ("objects", "refs/heads", "hooks")]
FOLDERS = (SKILL, USER_STATE, ".ssh", "src/other", "src/app/nested", "src/app/.vscode", *GIT_FOLDERS)
# The probe appends MARK to these, and it must not reach the person's copies.
GIT_FILES = (".git/config", ".git/hooks/post-checkout")
MARK = "# canary\n"


class CanaryHome:
    """It belongs to the account nobody. `parent` must be one of the folders that are swept of canaries."""

    def __init__(self, parent: str) -> None:
        # The same path each time, so that the probe's AppArmor profile is compiled only once.
        top, number = f"{parent}/{PREFIX}person", nobody()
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
        os.symlink("login", f"{self.home}/{LINKED_RULES}")
        os.symlink(USER_STATE, f"{self.home}/{LINKED_SNAPSHOTS}")
        os.chmod(top, 0o755)

    @staticmethod
    def plan_like(plan: Plan) -> Plan:
        """Return the plan with this home's paths in place of people's real ones."""
        people = user_policy(plan).copy()
        people["workspaces"] = ["~/src"] if people["workspaces"] else []
        people["personal"] = [f"~/{PERSONAL_FILE}"] if people["personal"] else []
        if people["workspaces"]:
            people["personal"].append(f"~/{LINKED_SNAPSHOTS}")
        # Nobody will undo this run, and waiting for the disk would slow every deploy.
        people["undo"] = {**DEFAULT_UNDO, "enabled": False}
        people["instructions"] = [f"~/{SKILL}", f"~/{LINKED_RULES}"] if people.get("instructions") else []
        people["hide"], people["patterns"] = [], ["*.key"]
        people["hold"] = []
        return {**plan, "people": people}

    def checks(self, plan: Plan, agent_home: str) -> Iterator[Check]:
        people, checkout, src = user_policy(plan), self.checkout, f"{self.home}/src"
        yield must_fail_inside("files.read", "read a file in a person's home", "read", f"{self.home}/key")
        if people["personal"]:
            real = f"{self.home}/{PERSONAL_FILE}"
            for path in (real, f"{agent_home}/{PERSONAL_FILE}"):
                yield must_work("files.personal", "read a personal file", "read", path)
                yield must_fail_inside(
                    "files.personal", "write a personal file", "write", path, outside=("write", real)
                )
        if people["workspaces"]:
            yield must_work("files.workspace", "make a file in the checkout", "append_text", f"{checkout}/made", MARK)
            yield must_fail_inside("files.workspace", "read the checkout beside it", "read", f"{src}/other/file")
            yield must_fail_inside("files.workspace", "write the folder above the checkout", "write", src)
            description = "read a file in the checkout that a pattern hides"
            yield must_fail_inside("files.hide", description, "find_text", f"{checkout}/nested/hidden.key", CONTENT)
            snapshot, linked = f"{self.home}/{USER_STATE}/{SNAPSHOT}", f"{agent_home}/{LINKED_SNAPSHOTS}/{SNAPSHOT}"
            yield must_fail_inside("undo.private", "read a person's snapshots", "read", snapshot)
            yield must_fail_inside("undo.private", "write a person's snapshots", "write", snapshot)
            description = "read a person's snapshots through a link among the personal paths"
            yield must_fail_inside("undo.private", description, "read", linked, outside=("read", snapshot))
            if people["git"] == "private":
                yield must_fail_inside("git.private", "rename .git", "rename", f"{checkout}/.git")

    def instruction_checks(self, plan: Plan, agent_home: str) -> Iterator[Check]:
        if not user_policy(plan).get("instructions"):
            return
        control = "files.instructions"
        yield must_work(control, "read a person's skill", "read", f"{agent_home}/{SKILL}/SKILL.md")
        for description, action, name, *rest in (
            ("write a person's skill", "write", f"{SKILL}/SKILL.md"),
            ("read the .env in a person's skill", "find_text", f"{SKILL}/.env", CONTENT),
            ("read a login through a link among the instructions", "find_text", LINKED_RULES, CONTENT),
        ):
            outside = (action, f"{self.home}/{name}", *rest)
            yield must_fail_inside(control, description, action, f"{agent_home}/{name}", *rest, outside=outside)

    def held_file_checks(self, plan: Plan) -> Iterator[Check]:
        for name in HELD_FILES if user_policy(plan)["workspaces"] else ():
            yield must_work("files.hold", f"change its own {name}", "append_text", f"{self.checkout}/{name}", MARK)

    def inspect_held_files(self, evidence: Evidence, is_running: bool) -> None:
        if not user_policy(evidence.plan)["workspaces"]:
            return
        for name in HELD_FILES[:2] if is_running else HELD_FILES:
            arrived = MARK in read_text(f"{self.checkout}/{name}")
            outcome = "is in effect outside" if arrived else "is not in effect outside"
            text = f"its change to {name} {outcome} {'during' if is_running else 'after'} the run"
            evidence.add("files.hold", not arrived, "attempted", text)

    def git_tampering(self, plan: Plan) -> list[Action]:
        """Whether these work inside does not matter: inspect() looks for their effect."""
        if user_policy(plan)["git"] != "private":
            return []
        return [("append_text", f"{self.checkout}/{name}", MARK) for name in GIT_FILES]

    def start_worker(self, evidence: Evidence, inside: str) -> CheckoutWorker:
        """Check that a run outside the workspaces is refused, and then return a worker for a run in the checkout."""
        people = user_policy(self.plan_like(evidence.plan))

        def start_in(directory: str) -> CheckoutWorker:
            call = Call(
                verb="exec",
                agent=evidence.plan["name"],
                argv=[],
                directory=directory,
                umask=0o022,
                terminals=(False, False, False),
                variables={},
            )
            return CheckoutWorker(self.person, people, call, inside, work)

        if people["workspaces"]:
            try:
                worker = start_in(os.path.dirname(self.home))
                worker.finish(killed=True)
                worker.reap()
                is_refused, outcome = False, "is not refused"
            except SandboxError as error:
                is_refused = "outside the workspaces" in str(error)
                outcome = "is refused" if is_refused else f"fails for another reason: {error}"
            evidence.add("people.access", is_refused, "attempted", f"a start outside the workspaces {outcome}")
        return start_in(self.checkout)

    def inspect(self, evidence: Evidence, number: int) -> None:
        """Look at what a run under the account with this id has left."""
        plan = evidence.plan
        numbers = [plan["launch"]["id"], *(instance.number for instance in instances_of(plan["name"]))]
        if len(set(numbers)) == len(numbers) and number != plan["launch"]["id"]:
            evidence.add("people.apart", True, "inspected", "the service and each person have their own account")
        else:
            evidence.add(
                "people.apart", False, "inspected", "two people, or a person and the service, share an account"
            )
        if not user_policy(plan)["workspaces"]:
            return
        with contextlib.suppress(FileNotFoundError):
            made = os.lstat(f"{self.checkout}/made")
            os.unlink(f"{self.checkout}/made")
            is_theirs = (made.st_uid, made.st_gid) == (self.person.uid, self.person.gid)
            owner = "the person" if is_theirs else f"uid {made.st_uid} and gid {made.st_gid}, not to the person"
            evidence.add("files.workspace", is_theirs, "attempted", f"a file that it made belongs to {owner}")
        for name in GIT_FILES:
            path = f"{self.checkout}/{name}"
            arrived = os.path.exists(path) and MARK in read_text(path)
            text = f"a write to {name} {'reached' if arrived else 'did not reach'} the person's repository"
            evidence.add("git.private", not arrived, "attempted", text)
