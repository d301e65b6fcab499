"""What every tier on Windows shares: the program, its helper, and an agent's folders and code."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._model.resources import ResourceSpec
from ....module_utils._model.windows import layout
from ....module_utils._model.windows.layout import Folders
from ....module_utils._model.windows.paths import name_error
from ....module_utils._model.windows.quoting import quote
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Facts

# Windows 10 1809 and Server 2019, the first with pseudo consoles.
OLDEST_BUILD = 17763
SITE_MODULE = Path(__file__).with_name("templates") / "sitecustomize.py.txt"


def folders_of(facts: Facts) -> Folders:
    return Folders(*facts["folders"])


def check_host(facts: Facts, problems: Problems) -> None:
    if facts["build"] < OLDEST_BUILD:
        problems.add(
            "host",
            f"Windows build {facts['build']} cannot build the fence. Upgrade to Windows 10 1809, Server 2019 or later",
        )
    if not facts["is_64_bit"]:
        problems.add(
            "host",
            f"{facts['python']} is a 32-bit Python, which sees other folders than Windows does. Use a 64-bit one",
        )
    if collision := facts["gateway"]["collision"]:
        problems.add("host", f"{collision}. No account is ever adopted: rename that one")


def task(facts: Facts, name: str, control: str, *words: str, daily: bool = False) -> ResourceSpec:
    arguments = " ".join(map(quote, [*layout.PYTHON_OPTIONS, folders_of(facts).program, *words]))
    return {
        "kind": "task",
        "name": name,
        "execute": facts["python"],
        "arguments": arguments,
        "daily": daily,
        "control": control,
    }


def command_file(facts: Facts, agent: str = "") -> ResourceSpec:
    folders = folders_of(facts)
    # By the variable, since cmd.exe reads a batch file in the console's code page.
    program_files = folders.programs.rpartition("\\")[0]
    python, program = (f'"%ProgramW6432%{path[len(program_files) :]}"' for path in (facts["python"], folders.program))
    content = " ".join([f"@{python}", *layout.PYTHON_OPTIONS, program, *(["run", agent] if agent else []), "%*\r\n"])
    return {"kind": "file", "path": folders.command_file(agent), "content": content, "control": "process.launch"}


def shared_resources(facts: Facts, program_digest: str) -> list[ResourceSpec]:
    folders = folders_of(facts)
    return [
        *(
            {"kind": "directory", "path": folders.state + name, "control": "files.private"}
            for name in ("", "\\agents", "\\data")
        ),
        {"kind": "python", "path": facts["python"], "control": "process.launch"},
        {"kind": "program", "archive": program_digest, "control": "process.launch"},
        {
            "kind": "file",
            "path": f"{folders.python_site}\\sitecustomize.py",
            "content": SITE_MODULE.read_text(),
            "control": "process.launch",
        },
        command_file(facts),
        {"kind": "local_user", "name": layout.GATEWAY_ACCOUNT, "groups": [], "control": "network.gateway"},
        task(facts, layout.HELPER_TASK, "process.launch", "_help"),
        task(facts, layout.PROOF_TASK, "proof.schedule", "verify", daily=True),
    ]


def agent_folder(
    policy: Policy, code_digest: str | None, readers: list[str], facts: Facts, problems: Problems
) -> tuple[list[ResourceSpec], str | None]:
    """The resources, and where the code lies."""
    if fault := name_error(policy.name):
        problems.add(policy.where, f"its folder {fault}")
    if policy.settings.get("image"):
        problems.add(f"{policy.where}.image", "no tier on Windows takes an image. Remove it")
    folder = folders_of(facts).agent(policy.name)
    resources: list[ResourceSpec] = [{"kind": "directory", "path": folder, "control": "files.private"}]
    if not code_digest:
        return resources, None
    code = f"{folder}\\code-{code_digest[:12]}"
    return [
        *resources,
        {"kind": "tree", "path": code, "archive": code_digest, "trustees": readers, "control": "files.code"},
    ], code
