"""The Windows tiers native and appcontainer: an account, entries in access control lists, a firewall and a job object."""

from __future__ import annotations

from ....module_utils._model.paths import inside_any
from ....module_utils._model.resources import ResourceSpec
from ....module_utils._model.windows import layout
from ....module_utils._model.windows.specs import Grants, access_key, instance_resources, old_access_key, parents
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled, Facts
from ..common import refuse_gateway_ports, stored_secrets
from ..config_fallback import placed_texts
from ..config_files import config_files
from ..controls import applicable_controls
from ..network import Network
from ..people import compile_people
from . import host
from .grants import compile_files
from .host import check_host, shared_resources

__all__ = ["check_host", "compile_agent", "shared_resources"]

NO_DEFAULT_DENY = "an account alone reads what every account may. With isolation: appcontainer it does not"
CONFIG_IS_WRITABLE = "the files lie in the agent's home, and it can change them until its next start"
DEFAULT_TASKS = 4096
# Windows has the rate in ten-thousandths of the whole machine.
WHOLE_MACHINE = 10000


def compile_agent(
    policy: Policy, code_digest: str | None, network: Network, facts: Facts, problems: Problems
) -> Compiled:
    name, settings, own = policy.name, policy.settings, facts["agents"][policy.name]
    folders, account, is_contained = (
        host.folders_of(facts),
        layout.account_name(name),
        settings["isolation"] == "appcontainer",
    )
    if own["collision"]:
        problems.add(policy.where, f"{own['collision']}. No account is ever adopted: choose another name")
    if settings.get("gpu"):
        problems.add(
            f"{policy.where}.gpu", "on Windows every account can use the GPU, so there is nothing to show. Remove it"
        )
    refuse_gateway_ports(policy, problems)
    files, notices = compile_files(policy, facts, problems)
    people = compile_people(policy, [], problems)
    placed = placed_texts(policy, config_files(policy, network, problems), "~", "~/.agent-sandbox")
    agent_folder, code = host.agent_folder(policy, code_digest, layout.agent_trustees(name), facts, problems)
    entries = _entries(name, files, facts["open"][settings["isolation"]], folders.state)
    described_folders = {found["path"] for found in own["paths"].values() if found["type"] == "folder"}
    contents = {
        "kind": "hidden_contents",
        "agent": name,
        "trustees": layout.agent_trustees(name),
        "control": "files.hide",
    }
    prepare: list[ResourceSpec] = [
        {"kind": "local_group", "name": layout.group(name), "control": "account.unprivileged"},
        *agent_folder,
        {"kind": "random_file", "path": f"{folders.agent(name)}\\placeholder.seed", "control": "network.gateway"},
        {"kind": "directory", "path": folders.data(name)},
        *instance_resources(name, account, own["id"], f"{folders.data(name)}\\service", is_contained, is_service=True),
        {"kind": "no_old_access", "agent": name, "files": files},
        *({**contents, "path": path} for path in files["hide"] if path in described_folders),
        *entries,
    ]
    activate = [*stored_secrets(policy, network), host.command_file(facts, name)]
    service = None
    if settings["service"]:
        activate.append(host.task(facts, layout.service_task(name), "service.fence", "_service", name))
        taken_in = [f"{folders.agent(name)}\\secrets.json", f"task {layout.service_task(name)}", f"account {account}"]
        # What the service opened while a denial was missing, or under an earlier grant, stays open to it.
        denials = [
            access_key(spec["path"], spec["trustees"]) for spec in entries if {"hide", "pin"} & set(spec["modes"])
        ]
        service = {"depends_on": [*filter(None, [code]), *taken_in, *denials, old_access_key(name)]}

    limits = {
        "tasks": DEFAULT_TASKS,
        **{limit: value for limit, value in settings["limits"].items() if limit in ("memory", "cpu", "tasks")},
    }
    if "cpu" in limits:
        limits["cpu"] = max(1, min(WHOLE_MACHINE, limits["cpu"] * WHOLE_MACHINE // 100 // facts["processors"]))
    launch = {
        "account": account,
        "id": own["id"],
        "contained": is_contained,
        "profile": None,
        "code": code,
        "files": files,
        "limits": limits,
        "command": settings.get("command", []),
        "environment": {
            **settings["environment"],
            **network.environment,
            "SANDBOX_NAME": name,
            **({"SANDBOX_CODE": code} if code else {}),
        },
        "path": settings["path"],
        "texts": placed.texts,
        "text_variables": placed.variables,
        "secrets": settings["secrets"],
        "placeholders": network.placeholders,
        "firewall_waived": bool(facts["firewall_error"]),
        # A process that was started outside an AppContainer cannot be put in one.
        "fixed": [] if is_contained else ["reads what every account may"],
    }
    causes = {
        "files.read": None if is_contained else NO_DEFAULT_DENY,
        "files.config": "; and ".join(filter(None, (CONFIG_IS_WRITABLE, placed.cause))),
        "network.direct": facts["firewall_error"],
        "network.publish": "an AppContainer accepts no connection on loopback" if is_contained else None,
    }
    return Compiled(
        {
            "prepare": prepare,
            "activate": activate,
            "launch": launch,
            "service": service,
            "files": files,
            "people": people,
        },
        applicable_controls(policy, "windows", causes),
        notices,
    )


def _entries(
    name: str, files: dict[str, list[str]], open_to_all: dict[str, dict[str, str]], state: str
) -> list[ResourceSpec]:
    grants = Grants()
    for path, mode in {**open_to_all["folders"], **open_to_all["profiles"]}.items():
        is_granted = inside_any(path, files["write"]) or (mode == "hide" and inside_any(path, files["read"]))
        if not is_granted and not inside_any(path, files["hide"]):
            grants.mark(path, mode)
            if mode == "no new names":
                grants.mark(path, "pin")
    for mode in ("read", "write"):
        for path in files[mode]:
            grants.show(path, mode)
    for path in files["hide"]:
        grants.guard(path, "hide")
    for path in parents(state):
        grants.mark(path, "pass")
        grants.mark(path, "pin")
    profiles = {path.lower() for path in open_to_all["profiles"]}

    def control(spec: ResourceSpec) -> str:
        return (
            "files.write"
            if "hide" not in spec["modes"]
            else "files.profiles"
            if spec["path"].lower() in profiles
            else "files.hide"
        )

    return [{**spec, "control": control(spec)} for spec in grants.specs(layout.agent_trustees(name))]
