"""Builds what the stub is told: the command, its variables, and what to put in the home first."""

from __future__ import annotations

import ntpath
import os
import shlex

from ...._model.actual_folders import with_actual_folders
from ...._model.launch import SERVICE_VARIABLES
from ...._model.layout import INSIDE_CODE, INSIDE_DATA, INSIDE_HOME
from ...._model.plan import Plan
from ...._model.windows import layout
from ...._model.windows.calls import Checkout, RunCall, StubConfig, WindowsInstance
from ...._model.windows.launch import windows_launch
from ...._state.gateway_config import proxy_token
from ...._state.secrets import private_variables
from ...._system.windows.host import FOLDERS, own_command, python
from .shares import Shares


def own_variables(instance: WindowsInstance) -> dict[str, str]:
    home, ports = ntpath.join(instance.folder, "home"), layout.own_ports(instance.number)
    return {
        **dict.fromkeys(("HOME", "USERPROFILE"), home),
        **dict.fromkeys(("TEMP", "TMP"), ntpath.join(instance.folder, "temp")),
        **dict(zip(("HOMEDRIVE", "HOMEPATH"), ntpath.splitdrive(home))),
        "APPDATA": f"{home}\\AppData\\Roaming",
        "LOCALAPPDATA": f"{home}\\AppData\\Local",
        "SANDBOX_DATA": ntpath.join(instance.folder, "data"),
        "SANDBOX_PORTS": f"{ports[0]}-{ports[-1]}",
    }


def search_path(folders: list[str], home: str) -> str:
    """Return the agent's PATH: the policy's folders, then the machine's PATH, which the helper has, then Python."""
    own = [_expand_home(folder, home) for folder in folders]
    return ";".join([*own, os.environ["PATH"].rstrip(";"), ntpath.dirname(python())])


def _expand_home(path: str, home: str) -> str:
    return ntpath.normpath(home + path[1:]) if path.startswith("~") else path


def working_directory(plan: Plan, instance: WindowsInstance, shares: Shares | None) -> str:
    if shares and shares.checkout:
        return shares.checkout["directory"]
    return windows_launch(plan)["code"] or own_variables(instance)["HOME"]


def probe_config(instance: WindowsInstance | None, variables: dict[str, str]) -> StubConfig:
    """Leave out the policy's variables, which could make Python load a library that the agent wrote."""
    return {
        "command": own_command("_acts"),
        "console": None,
        "directory": FOLDERS.system,
        "variables": {**own_variables(instance), **variables} if instance else variables,
        "folders": [],
        "mirrors": {},
        "mirrors_record": None,
        "texts": {},
    }


def run_config(plan: Plan, instance: WindowsInstance, call: RunCall, shares: Shares | None) -> StubConfig:
    launch, own, block = windows_launch(plan), own_variables(instance), layout.gateway_ports(instance.number)
    home, ports = own["HOME"], [int(port) for port in plan["network"]["credentials"]]
    inside = {INSIDE_HOME: home, INSIDE_DATA: own["SANDBOX_DATA"], INSIDE_CODE: launch["code"]}
    # With forward slashes, which Windows takes too, and which need no escaping in a settings file.
    folders = {name: path.replace("\\", "/") for name, path in inside.items() if path}

    def expand(text: str) -> str:
        if text == "/tmp":
            return own["TEMP"]
        return block.with_actual_urls(with_actual_folders(text, folders), ports)

    variables = dict(SERVICE_VARIABLES) if call["verb"] == "service" else {}
    given = {**block.proxy_variables(proxy_token(instance.name)), **launch["environment"], **private_variables(plan)}
    for name, value in given.items():
        variables[name.upper()] = value if name in launch["secrets"] else expand(value)
    variables.update({name.upper(): _expand_home(path, home) for name, path in launch["text_variables"].items()})
    variables.update(own, PATH=search_path(shares.search_path if shares else launch["path"], home))
    variables["PYTHONPATH"] = ";".join(filter(None, (variables.get("PYTHONPATH"), FOLDERS.python_site)))
    if shares and shares.checkout:
        variables.update(_git_settings(shares.checkout, int(variables.get("GIT_CONFIG_COUNT") or 0)))
        if git_dir := shares.checkout["git_dir"]:
            variables.update(private_git_variables(git_dir, shares.checkout["root"], FOLDERS.git_wrapper))
            variables["PATH"] = f"{ntpath.dirname(FOLDERS.git_wrapper)};{variables['PATH']}"
    texts = {_expand_home(path, home): expand(text) for path, text in launch["texts"].items()}
    return {
        "command": call["argv"] if call["verb"] == "exec" else [*map(expand, launch["command"]), *call["argv"]],
        "console": call.get("console"),
        "directory": working_directory(plan, instance, shares),
        "variables": variables,
        "folders": [own["APPDATA"], own["LOCALAPPDATA"]],
        "mirrors": {_expand_home(f"~/{name}", home): source for name, source in shares.personal} if shares else {},
        "mirrors_record": f"{home}\\.agent-sandbox\\mirrors.txt" if shares else None,
        "texts": texts,
    }


def _git_settings(checkout: Checkout, first_number: int) -> dict[str, str]:
    # Without safe.directory, git refuses a checkout that belongs to another account.
    settings = [*checkout["git_config"], ("safe.directory", "*")]
    variables = {"GIT_CONFIG_COUNT": str(first_number + len(settings))}
    for number, (key, value) in enumerate(settings, first_number):
        variables.update({f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value})
    return variables


def private_git_variables(git_dir: str, root: str, wrapper: str) -> dict[str, str]:
    """Lead git to the private git directory. The wrapper undoes that for a git that is meant for another repository."""
    return {
        **dict.fromkeys(("GIT_DIR", "SANDBOX_GIT_DIR"), git_dir),
        **dict.fromkeys(("GIT_WORK_TREE", "SANDBOX_GIT_WORK_TREE"), root),
        # Git Bash puts its own git first on the PATH. This is how bash inherits a function, which beats that.
        "BASH_FUNC_git%%": f'() {{ {shlex.quote(wrapper.replace(ntpath.sep, "/"))} "$@"; }}',
    }
