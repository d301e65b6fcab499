"""What the stub is told: the command, its variables, and what to put in the home first."""

from __future__ import annotations

import ntpath
import os
from typing import Any

from ...._model.plan import Plan
from ...._model.windows import layout
from ...._state.gateway_config import proxy_token
from ...._state.secrets import private_variables
from ...._system.windows.host import FOLDERS, own_command, python
from .people import WindowsInstance
from .shares import Checkout, Shares

Orders = dict[str, Any]


def own_variables(instance: WindowsInstance) -> dict[str, str]:
    home, temp, ports = (
        ntpath.join(instance.folder, "home"),
        ntpath.join(instance.folder, "temp"),
        layout.own_ports(instance.number),
    )
    return {
        **dict.fromkeys(("HOME", "USERPROFILE"), home),
        **dict.fromkeys(("TEMP", "TMP"), temp),
        **dict(zip(("HOMEDRIVE", "HOMEPATH"), ntpath.splitdrive(home))),
        "APPDATA": f"{home}\\AppData\\Roaming",
        "LOCALAPPDATA": f"{home}\\AppData\\Local",
        "SANDBOX_DATA": ntpath.join(instance.folder, "data"),
        "SANDBOX_PORTS": f"{ports[0]}-{ports[-1]}",
    }


def search_path(folders: list[str], home: str) -> str:
    """The helper's own is the machine's."""
    return ";".join(
        [*(_in_home(folder, home) for folder in folders), os.environ["PATH"].rstrip(";"), ntpath.dirname(python())]
    )


def _in_home(path: str, home: str) -> str:
    return ntpath.normpath(home + path[1:]) if path.startswith("~") else path


def probe_orders(instance: WindowsInstance | None, variables: dict[str, str]) -> Orders:
    """With none of the policy's variables, which could make Python load a library that the agent wrote."""
    nothing: Orders = {"console": None, "folders": [], "mirrors": {}, "texts": {}}
    return {
        **nothing,
        "command": own_command("_acts"),
        "directory": FOLDERS.system,
        "variables": {**(own_variables(instance) if instance else {}), **variables},
    }


def run_orders(
    plan: Plan,
    instance: WindowsInstance,
    command: list[str],
    console: list[int] | None,
    shares: Shares | None,
    checkout: Checkout | None,
) -> Orders:
    launch, own, block = plan["launch"], own_variables(instance), layout.gateway_ports(instance.number)
    home, ports = own["HOME"], [int(port) for port in plan["network"]["credentials"]]
    given = {**block.proxy_variables(proxy_token(instance.name)), **launch["environment"], **private_variables(plan)}
    variables = {
        name.upper(): value if name in launch["secrets"] else block.with_actual_urls(value, ports)
        for name, value in given.items()
    }
    variables.update({name.upper(): _in_home(path, home) for name, path in launch["text_variables"].items()})
    variables.update(own, PATH=search_path(shares.search_path if shares else launch["path"], home))
    variables["PYTHONPATH"] = ";".join(filter(None, (variables.get("PYTHONPATH"), FOLDERS.python_site)))
    if checkout:
        variables.update(_git_variables(checkout, int(variables.get("GIT_CONFIG_COUNT") or 0)))
    return {
        "command": command,
        "console": console,
        "directory": checkout["directory"] if checkout else launch["code"] or home,
        "variables": variables,
        "folders": [own["APPDATA"], own["LOCALAPPDATA"]],
        "mirrors": {_in_home(f"~/{name}", home): source for name, source in (shares.personal if shares else [])},
        "texts": {_in_home(path, home): block.with_actual_urls(text, ports) for path, text in launch["texts"].items()},
    }


def _git_variables(checkout: Checkout, taken: int) -> dict[str, str]:
    """Git refuses a checkout that belongs to somebody else, unless it is told not to."""
    settings = [*checkout["git_config"], ("safe.directory", "*")]
    variables = {"GIT_CONFIG_COUNT": str(taken + len(settings))}
    for number, (key, value) in enumerate(settings, taken):
        variables.update({f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value})
    return {
        **variables,
        **({"GIT_DIR": checkout["git_dir"], "GIT_WORK_TREE": checkout["root"]} if checkout["git_dir"] else {}),
    }
