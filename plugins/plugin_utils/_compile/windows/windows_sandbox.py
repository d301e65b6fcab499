"""The tier windows-sandbox: a .wsb file for Windows' own throw-away machine. What such a file cannot say is refused."""

from __future__ import annotations

import base64

from ....module_utils._model.paths import inside_any
from ....module_utils._model.resources import ResourceSpec
from ....module_utils._model.windows import layout
from ....module_utils._model.windows.quoting import powershell_text, quote
from ....module_utils._model.windows.specs import parents
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled, Facts, short_digest
from ..network import Network
from ..people import compile_people
from . import host
from .grants import compile_files
from .host import check_host, shared_resources

__all__ = ["check_host", "compile_agent", "shared_resources"]

CODE, DATA = "C:\\sandbox\\code", "C:\\sandbox\\data"
LEAST_MEMORY, DEFAULT_MEMORY = 2 << 30, 4 << 30
# The logon command passes through cmd.exe.
LONGEST_COMMAND = 8000
CANNOT = {
    "service": "needs a desktop, so it cannot be a service",
    "secrets": "could only take them in a file that people can read",
    "credentials": "has no gateway",
    "files.workspaces": "shares fixed folders only",
    "files.personal": "shares fixed folders only",
    "files.config": "cannot be given single files",
    **dict.fromkeys(("network.deny", "network.host_ports", "network.publish", "network.learn_until"), "has no gateway"),
    "network.upstream_proxy.url": "has no gateway",
}


def _refuse_what_it_cannot(policy: Policy, files: dict[str, list[str]], facts: Facts, problems: Problems) -> None:
    def refuse(key: str, cause: str) -> None:
        problems.add(f"{policy.where}.{key}", f"Windows Sandbox {cause}. Remove it, or use isolation: appcontainer")

    for key, cause in CANNOT.items():
        value = policy.settings
        for part in key.split("."):
            value = value.get(part) or {}
        if value:
            refuse(key, cause)
    if policy.settings["network"]["allow"] not in ([], ["*"]):
        refuse("network.allow", 'has its network off, or fully on for allow: ["*"]')
    shared = files["read"] + files["write"]
    for path in files["hide"]:
        if inside_any(path, shared):
            refuse("files.hide", f"cannot hide {path} in a folder that it shares")
    folders = {found["path"] for found in facts["agents"][policy.name]["paths"].values() if found["type"] == "folder"}
    for path in shared:
        if (
            path not in folders
            or "%" in path
            or inside_any(path, [other for other in shared if other != path])
            or inside_any(path, [parents(CODE)[0]])
        ):
            refuse(
                "files",
                f"cannot share {path}: it takes only folders with no % in their names, none inside another or in C:\\sandbox",
            )
    if "command" not in policy.settings:
        problems.add(f"{policy.where}.command", "Windows Sandbox needs one to run. Add it")


def logon_command(command: list[str], variables: dict[str, str], path: list[str], directory: str) -> str:
    """In base64, so that cmd.exe reads none of it. The process gets a window of its own."""
    lines = [
        f"[Environment]::SetEnvironmentVariable({powershell_text(name)}, {powershell_text(value)})"
        for name, value in variables.items()
    ]
    lines += [f"$env:PATH = {powershell_text(''.join(f'{folder};' for folder in path))} + $env:PATH"]
    lines += [f"$null = New-Item -Type Directory -Force {DATA}", f"Set-Location {directory}"]
    arguments = f" -ArgumentList {powershell_text(' '.join(map(quote, command[1:])))}" * bool(command[1:])
    lines += [f"Start-Process -FilePath {powershell_text(command[0])}{arguments}"]
    return (
        "powershell.exe -NoProfile -EncodedCommand " + base64.b64encode("\n".join(lines).encode("utf-16-le")).decode()
    )


def compile_agent(
    policy: Policy, code_digest: str | None, _network: Network, facts: Facts, problems: Problems
) -> Compiled:
    name, settings = policy.name, policy.settings
    files, notices = compile_files(policy, facts, problems)
    _refuse_what_it_cannot(policy, files, facts, problems)
    # Windows Sandbox opens the shared folders as the person who starts it.
    readers = [entry.removeprefix("%") for entry in settings["users"]]
    prepare, code = host.agent_folder(policy, code_digest, readers, facts, problems)
    variables = {
        **settings["environment"],
        "SANDBOX_NAME": name,
        "SANDBOX_DATA": DATA,
        **({"SANDBOX_CODE": CODE} if code else {}),
    }
    command = logon_command(settings.get("command", [""]), variables, settings["path"], CODE if code else DATA)
    if len(command) > LONGEST_COMMAND:
        problems.add(
            f"{policy.where}.command",
            "with its environment, it is too long for Windows Sandbox. Move it to a script in code",
        )
    memory, is_online = settings["limits"].get("memory", DEFAULT_MEMORY), bool(settings["network"]["allow"])
    content = {
        "command": command,
        "folders": [{"host": code, "sandbox": CODE, "writable": False}] * bool(code)
        + [
            {"host": path, "sandbox": path, "writable": mode == "write"}
            for mode in ("read", "write")
            for path in files[mode]
        ],
        "memory_mb": max(memory, LEAST_MEMORY) >> 20,
        "networking": is_online,
        "gpu": bool(settings.get("gpu")),
        "protected_client": True,
        **dict.fromkeys(("clipboard", "printers", "audio_input", "video_input"), False),
    }
    path = f"{host.folders_of(facts).programs}\\{name}.{short_digest(content)}.wsb"
    own: list[ResourceSpec] = [
        # People's accounts from another tier stay in it until the agent is removed.
        {"kind": "local_group", "name": layout.group(name)},
        {"kind": "feature", "control": "process.launch"},
        {"kind": "sandbox_file", "path": path, **content, "control": "process.launch"},
    ]
    claims = {
        "files.read": "shares no folder but the policy's",
        "files.write": "shares every folder read-only but those of files.write",
        "files.profiles": "shares no profile, and no clipboard",
        "network.direct": "turns the network off",
        "limits.memory": f"gives it {content['memory_mb']} MiB",
    }
    people = compile_people(policy, [], problems)
    used = {"process.launch": True, "proof.schedule": True, "files.code": code, "people.access": people}
    controls: dict[str, str | None] = dict.fromkeys(
        [*claims, *(control for control, is_used in used.items() if is_used)]
    )
    controls.update(
        {f"limits.{limit}": "Windows Sandbox has no such limit" for limit in settings["limits"] if limit != "memory"}
    )
    if memory < LEAST_MEMORY:
        controls["limits.memory"] = "Windows Sandbox takes 2G at least"
    if is_online:
        controls["network.direct"] = "Windows Sandbox then reaches every address, private ones and the host's too"
    launch = {
        "account": None,
        "id": facts["agents"][name]["id"],
        "profile": None,
        "code": None,
        "limits": {},
        "environment": {},
        "placeholders": {},
        "secrets": [],
        "command": settings.get("command", []),
        "sandbox_file": path,
        "claims": claims,
        "fixed": ["in Windows Sandbox"],
    }
    body = {"prepare": prepare + own, "activate": [host.command_file(facts, name)], "launch": launch, "service": None}
    return Compiled({**body, "files": files, "people": people}, controls, notices)
