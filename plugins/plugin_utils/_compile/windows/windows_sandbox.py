"""The tier windows-sandbox: a .wsb file for Windows' own throw-away VM. What the file cannot express is refused."""

from __future__ import annotations

import base64
import ntpath
from dataclasses import replace
from typing import TypedDict

from ....module_utils._model.facts import WindowsFacts
from ....module_utils._model.paths import inside_any, is_in_home, is_within, overlaps
from ....module_utils._model.policy import FileRules
from ....module_utils._model.policy_keys import value_at
from ....module_utils._model.resources import ResourceSpec
from ....module_utils._model.windows import layout
from ....module_utils._model.windows.launch import WindowsSandboxLaunch
from ....module_utils._model.windows.quoting import powershell_text, quote
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import (
    Compiled,
    compile_people,
    short_digest,
)
from ..network import Network
from . import host
from .grants import compile_files, policy_folders, profile_of

INSIDE = "C:\\sandbox"
CODE, DATA = f"{INSIDE}\\code", f"{INSIDE}\\data"
MIN_MEMORY, DEFAULT_MEMORY = 2 << 30, 4 << 30
# The logon command passes through cmd.exe.
MAX_COMMAND_LENGTH = 8000
UNSUPPORTED = {
    "service": "needs a desktop, so it cannot be a service",
    "secrets": "could only take them in a file that people can read",
    "credentials": "has no gateway",
    "files.workspaces": "shares fixed folders only",
    "files.personal": "shares fixed folders only",
    "files.instructions": "shares fixed folders only",
    "files.config": "cannot be given single files",
    **dict.fromkeys(("network.deny", "network.host_ports", "network.publish", "network.learn_until"), "has no gateway"),
    **dict.fromkeys(("network.approvable", "network.upstream_proxy.url"), "has no gateway"),
}


class SharedFolder(TypedDict):
    host: str
    sandbox: str
    writable: bool


class SandboxFile(ResourceSpec):
    command: str
    folders: list[SharedFolder]
    memory_mb: int
    networking: bool
    gpu: bool
    protected_client: bool
    clipboard: bool
    printers: bool
    audio_input: bool
    video_input: bool


def _refuse_unsupported(policy: Policy, files: FileRules, facts: WindowsFacts, problems: Problems) -> None:
    def refuse(key: str, cause: str) -> None:
        problems.add(f"{policy.where}.{key}", f"Windows Sandbox {cause}. Remove it, or use isolation: appcontainer")

    for key, cause in UNSUPPORTED.items():
        if value_at(policy.settings, key):
            refuse(key, cause)
    if policy.settings["network"]["allow"] not in ([], ["*"]):
        refuse("network.allow", 'has its network off, or fully on for allow: ["*"]')
    shared = files["read"] + files["write"]
    for path in files["hide"]:
        if inside_any(path, shared):
            refuse("files.hide", f"cannot hide {path} in a folder that it shares")
    for typed in filter(is_in_home, policy.settings["files"]["hide"]):
        for path in shared:
            home = profile_of(path, facts["profiles"])
            if is_within(facts["profiles"], path) or (home and overlaps(ntpath.normpath(home + typed[1:]), path)):
                refuse("files.hide", f"cannot hide {typed} while it shares {path}")
    folders = policy_folders(policy, facts)
    for path in shared:
        taken = [INSIDE, *(other for other in shared if other != path)]
        if path not in folders or "%" in path or inside_any(path, taken):
            rule = f"it takes only folders with no % in their names, none inside another or in {INSIDE}"
            refuse("files", f"cannot share {path}: {rule}")
    if "command" not in policy.settings:
        problems.add(f"{policy.where}.command", "Windows Sandbox needs one to run. Add it")


def _without_briefing(policy: Policy, notices: list[str]) -> Policy:
    """Presets have one, and must still deploy."""
    settings = policy.settings.copy()
    briefing, files = settings["briefing"], settings["files"]
    if briefing["files"]:
        notices.append(f"{policy.where}.briefing: it is left out, because Windows Sandbox takes no single files.")
    config = {path: content for path, content in files["config"].items() if path not in briefing["files"]}
    settings["files"] = {**files, "config": config}
    settings["environment"] = dict(
        pair for pair in settings["environment"].items() if pair not in briefing["environment"].items()
    )
    return replace(policy, settings=settings)


def logon_command(command: list[str], variables: dict[str, str], path: list[str], directory: str) -> str:
    """Return a PowerShell script that starts the command in its own window, in base64 so that cmd.exe skips it."""
    lines = [
        f"[Environment]::SetEnvironmentVariable({powershell_text(name)}, {powershell_text(value)})"
        for name, value in variables.items()
    ]
    lines += [f"$env:PATH = {powershell_text(''.join(f'{folder};' for folder in path))} + $env:PATH"]
    lines += [f"$null = New-Item -Type Directory -Force {DATA}", f"Set-Location {directory}"]
    arguments = f" -ArgumentList {powershell_text(' '.join(map(quote, command[1:])))}" if command[1:] else ""
    lines += [f"Start-Process -FilePath {powershell_text(command[0])}{arguments}"]
    script = base64.b64encode("\n".join(lines).encode("utf-16-le")).decode()
    return f"powershell.exe -NoProfile -EncodedCommand {script}"


def compile_agent(
    policy: Policy, code_digest: str | None, _network: Network, facts: WindowsFacts, problems: Problems
) -> Compiled[WindowsSandboxLaunch]:
    files, notices = compile_files(policy, facts, problems)
    policy = _without_briefing(policy, notices)
    name, settings = policy.name, policy.settings
    _refuse_unsupported(policy, files, facts, problems)
    # Windows Sandbox opens the shared folders as the person who starts it.
    readers = [entry.removeprefix("%") for entry in settings["users"]]
    prepare, code = host.agent_folder(policy, code_digest, readers, facts, problems)
    variables = {**settings["environment"], "SANDBOX_NAME": name, "SANDBOX_DATA": DATA}
    folders: list[SharedFolder] = []
    if code:
        variables["SANDBOX_CODE"] = CODE
        folders.append({"host": code, "sandbox": CODE, "writable": False})
    for mode in ("read", "write"):
        folders += [{"host": path, "sandbox": path, "writable": mode == "write"} for path in files[mode]]
    command = logon_command(settings.get("command", [""]), variables, settings["path"], CODE if code else DATA)
    if len(command) > MAX_COMMAND_LENGTH:
        error = "with its environment, it is too long for Windows Sandbox. Move it to a script in code"
        problems.add(f"{policy.where}.command", error)
    memory, is_online = settings["limits"].get("memory", DEFAULT_MEMORY), bool(settings["network"]["allow"])
    file: SandboxFile = {
        "kind": "sandbox_file",
        "command": command,
        "folders": folders,
        "memory_mb": max(memory, MIN_MEMORY) >> 20,
        "networking": is_online,
        "gpu": bool(settings.get("gpu")),
        "protected_client": True,
        "clipboard": False,
        "printers": False,
        "audio_input": False,
        "video_input": False,
    }
    digest = short_digest({key: value for key, value in file.items() if key != "kind"})
    path = f"{host.folders_of(facts).programs}\\{name}.{digest}.wsb"
    file.update({"path": path, "control": "process.launch"})
    prepare += [
        # People's accounts from another tier stay in it until the agent is removed.
        {"kind": "local_group", "name": layout.group(name)},
        {"kind": "feature", "control": "process.launch"},
        file,
    ]
    claims = {
        "files.read": "shares no folder but the policy's",
        "files.write": "shares every folder read-only but those of files.write",
        "files.profiles": "shares no profile, and no clipboard",
        "network.direct": "turns the network off",
        "limits.memory": f"gives it {file['memory_mb']} MiB",
    }
    people = compile_people(policy, [], problems)
    used = {"process.launch": True, "proof.schedule": True, "files.code": code, "people.access": people}
    controls: dict[str, str | None] = dict.fromkeys(
        [*claims, *(control for control, is_used in used.items() if is_used)]
    )
    controls.update(
        {f"limits.{limit}": "Windows Sandbox has no such limit" for limit in settings["limits"] if limit != "memory"}
    )
    if memory < MIN_MEMORY:
        controls["limits.memory"] = "Windows Sandbox takes 2G at least"
    if is_online:
        controls["network.direct"] = "Windows Sandbox then reaches every address, private ones and the host's too"
    launch: WindowsSandboxLaunch = {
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
    activate = [*host.user_sids(policy), host.command_file(facts, name)]
    return Compiled(prepare, activate, launch, None, files, people, controls, notices)
