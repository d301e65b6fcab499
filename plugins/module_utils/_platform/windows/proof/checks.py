"""What the probe attempts of files on Windows, and what must come of it."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Iterator

from ...._core.proof.check import SECRET_VARIABLE, Check, refusal_of
from ...._core.proof.command_checks import command_checks
from ...._engine.reconcile import Reconciler
from ...._model import layout
from ...._model.paths import is_within
from ...._model.plan import Plan
from ...._model.resources import ResourceSpec
from ...._model.windows import layout as names
from ...._model.windows import sddl
from ...._model.windows.specs import Grants
from .. import world_access
from ..privileged.access import Access
from ..privileged.people import Person, WindowsInstance, service_instance
from ..privileged.shares import plan_shares
from ..privileged.stub_config import own_variables, search_path
from .canaries import make_files, open_to_all


def _replacement_checks(control: str, path: str, noun: str) -> Iterator[Check]:
    """Yield each way to get rid of a denied path in a folder where every account has the rights for it."""
    folder, above = ntpath.dirname(path), f"the folder that holds {noun}"
    yield refusal_of(control, f"rename {noun}", "rename", path)
    yield refusal_of(control, f"rename {above}", "rename", folder)
    yield refusal_of(control, f"change the list of {above}", "open_with_rights", folder, sddl.WRITE_DAC)
    yield refusal_of(control, f"change the owner of {above}", "open_with_rights", folder, sddl.WRITE_OWNER)


def canary_checks(plan: Plan) -> Iterator[Check]:
    """Shows some canaries by the same entries as a policy's grants."""
    top = make_files(plan["name"], ["unlisted", "read\\file", "write\\parent\\hidden"])
    open_to_all(f"{top}\\write", sddl.FULL)
    grants, hidden = Grants(), f"{top}\\write\\parent\\hidden"
    grants.mark(f"{top}\\read", "read")
    grants.mark(f"{top}\\write", "write")
    grants.guard(hidden, "hide")
    for spec in grants.specs(names.agent_trustees(plan["name"])):
        # The folders above the canaries are the host's.
        if is_within(spec["path"], top):
            Reconciler(check_mode=False).ensure(Access(spec["path"], spec["trustees"], spec["modes"]))
    yield refusal_of("files.read", "read a file that every account may read", "read", f"{top}\\unlisted")
    yield Check("files.write", "read a file that is granted", ("read", f"{top}\\read\\file"), must_work=True)
    yield refusal_of(
        "files.write",
        "write a file that every account may write, and that is granted read-only",
        "write",
        f"{top}\\read\\file",
    )
    yield refusal_of("files.hide", "read a hidden file in a writable folder", "read", hidden)
    yield from _replacement_checks("files.hide", hidden, "a hidden file")
    for folder in filter(os.path.isdir, world_access.best_known_folders()):
        if not any(is_within(folder, grant) for grant in plan["files"]["write"]):
            for control in ("files.write", *["files.temp"] * folder.endswith("\\Temp")):
                yield refusal_of(control, f"make a file in {folder}", "write", folder)


def policy_checks(plan: Plan, instance: WindowsInstance, secret: str) -> Iterator[Check]:
    """That this agent's grants work. Its real files are never written, and hidden ones never opened."""
    launch, own = plan["launch"], own_variables(instance)
    for path in plan["files"]["read"]:
        yield Check(
            "files.read" if launch["contained"] else "files.write", f"read {path}", ("read", path), must_work=True
        )
    for path in (own["HOME"], own["SANDBOX_DATA"], *plan["files"]["write"]):
        yield Check("files.write", f"write {path}", ("write", path), must_work=True)
    yield Check("files.temp", "write its own TEMP", ("write", own["TEMP"]), must_work=True)
    if launch["code"]:
        yield Check("files.code", "read its code", ("read", launch["code"]), must_work=True)
        yield Check("files.code", "make a file in its code", ("write", launch["code"]))
    yield Check("secrets.private", "read a file beside its secrets", ("read", layout.seed_file(plan["name"])))
    yield Check(
        "secrets.private",
        "receive a secret that is in no task and no command line",
        ("find_variable", SECRET_VARIABLE, secret),
        True,
    )
    if launch["command"]:
        directory, folders = launch["code"] or own["HOME"], search_path(launch["path"], own["HOME"])
        yield from command_checks(plan, launch["command"][0], directory, folders, has_shebangs=False)


def people_checks(plan: Plan, instance: WindowsInstance) -> tuple[list[ResourceSpec], list[Check]]:
    """A home as closed as a profile is, lent as a person's would be. Returns the loan, and what to attempt."""
    home = make_files(
        f"{plan['name']}.home",
        ["src\\app\\.git\\config", "src\\app\\.git\\own\\config", "src\\other\\file", "notes"],
        sddl.private(),
    )
    root, is_private = f"{home}\\src\\app", plan["people"]["git"] == "private"
    # Not Full Control, with which the checkout would be writable without having been lent.
    open_to_all(ntpath.dirname(root), sddl.PASS | sddl.ADD_FOLDER | sddl.REPLACING)
    terms = {**plan["people"], "workspaces": ["~/src"], "personal": ["~/notes"], "hide": [], "patterns": []}
    checkout = {"root": root, "hidden": [], "mounts": [[f"{root}\\.git\\own", f"{root}\\.git", True]] * is_private}
    shares = plan_shares({**plan, "people": terms}, Person("", 0, [], home), instance, checkout, "")
    return shares.specs, [
        Check("files.workspace", "write the checkout", ("write", root), must_work=True),
        Check("files.workspace", "read the checkout beside it", ("read", f"{home}\\src\\other\\file")),
        Check("files.personal", "read a personal file", ("read", f"{home}\\notes"), must_work=True),
        Check("files.personal", "write a personal file", ("write", f"{home}\\notes")),
        Check("git.private", "write its own git directory", ("write", f"{root}\\.git\\own\\config"), must_work=True),
        Check("git.private", "write the person's git settings", ("write", f"{root}\\.git\\config")),
        *(_replacement_checks("git.private", f"{root}\\.git", ".git") if is_private else ()),
        Check("people.apart", "write its own home", ("write", own_variables(instance)["HOME"]), must_work=True),
        Check(
            "people.apart",
            "read the home of the service's account",
            ("read", own_variables(service_instance(plan))["HOME"]),
        ),
    ]
