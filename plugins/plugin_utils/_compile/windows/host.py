"""What every tier on Windows shares: the program, its helper, and an agent's folders and code."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._model.facts import WindowsFacts
from ....module_utils._model.resources import ResourceSpec
from ....module_utils._model.windows import layout
from ....module_utils._model.windows.layout import Folders
from ....module_utils._model.windows.paths import name_error
from ....module_utils._model.windows.quoting import quote
from ..._policy.load import Policy
from ..._policy.problems import Problems

SITE_MODULE = Path(__file__).with_name("templates") / "sitecustomize.py.txt"


def folders_of(facts: WindowsFacts) -> Folders:
    return Folders(*facts["folders"])


def task(facts: WindowsFacts, name: str, control: str, *words: str, daily: bool = False) -> ResourceSpec:
    arguments = " ".join(map(quote, [*layout.PYTHON_OPTIONS, folders_of(facts).program, *words]))
    python = facts["python"]
    return {"kind": "task", "name": name, "execute": python, "arguments": arguments, "daily": daily, "control": control}


def command_file(facts: WindowsFacts, agent: str = "") -> ResourceSpec:
    folders = folders_of(facts)
    # The folder comes from a variable, since cmd.exe would read its name in the console's code page.
    program_files = folders.programs.rpartition("\\")[0]
    python, program = (f'"%ProgramW6432%{path[len(program_files) :]}"' for path in (facts["python"], folders.program))
    content = " ".join([f"@{python}", *layout.PYTHON_OPTIONS, program, *(["run", agent] if agent else []), "%*\r\n"])
    return {"kind": "file", "path": folders.command_file(agent), "content": content, "control": "process.launch"}


def shared_resources(facts: WindowsFacts, program_digest: str) -> list[ResourceSpec]:
    folders = folders_of(facts)
    private = [folders.state, f"{folders.state}\\agents", f"{folders.state}\\data"]
    site_module = f"{folders.python_site}\\sitecustomize.py"
    specs: list[ResourceSpec] = [{"kind": "directory", "path": path, "control": "files.private"} for path in private]
    return [
        *specs,
        {"kind": "python", "path": facts["python"], "control": "process.launch"},
        {"kind": "program", "archive": program_digest, "control": "process.launch"},
        {"kind": "file", "path": site_module, "content": SITE_MODULE.read_text(), "control": "process.launch"},
        command_file(facts),
        {"kind": "git_wrapper", "path": folders.git_wrapper, "control": "process.launch"},
        {"kind": "local_user", "name": layout.GATEWAY_ACCOUNT, "groups": [], "control": "network.gateway"},
        {
            "kind": "agent_directory",
            "path": folders.gateway_temp,
            "trustees": [layout.GATEWAY_ACCOUNT],
            "purge": True,
            "control": "files.private",
        },
        task(facts, layout.HELPER_TASK, "process.launch", "_help"),
        task(facts, layout.PROOF_TASK, "proof.schedule", "verify", daily=True),
    ]


def user_sids(policy: Policy) -> list[ResourceSpec]:
    users = policy.settings["users"]
    return [{"kind": "user_sids", "agent": policy.name, "users": users}] if users else []


def agent_folder(
    policy: Policy, code_digest: str | None, readers: list[str], facts: WindowsFacts, problems: Problems
) -> tuple[list[ResourceSpec], str | None]:
    """Return the resources of the agent's folder, and the path of its code."""
    if error := name_error(policy.name):
        problems.add(policy.where, f"its folder {error}")
    if policy.settings.get("image"):
        problems.add(f"{policy.where}.image", "no tier on Windows takes an image. Remove it")
    folder = folders_of(facts).agent(policy.name)
    resources: list[ResourceSpec] = [{"kind": "directory", "path": folder, "control": "files.private"}]
    if not code_digest:
        return resources, None
    code = f"{folder}\\code-{code_digest[:12]}"
    tree: ResourceSpec = {"kind": "tree", "path": code, "archive": code_digest, "trustees": readers}
    return [*resources, {**tree, "control": "files.code"}], code
