"""The Windows tiers native and appcontainer: an account, entries in access control lists, a firewall and a job object."""

from __future__ import annotations

from ....module_utils._model.paths import inside_any
from ....module_utils._model.resources import ResourceSpec
from ....module_utils._model.windows import layout
from ....module_utils._model.windows.specs import Grants, access_key, instance_resources, old_access_key, parents
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled, Facts
from ..common import SHARED_GIT, refuse_gateway_ports, stored_secrets
from ..config_fallback import Placed, placed_texts
from ..config_files import config_files
from ..network import Network
from ..people import compile_people, people_controls
from . import host
from .grants import compile_files
from .host import check_host, shared_resources

__all__ = ["check_host", "compile_agent", "shared_resources"]

ALWAYS = (
    "account.unprivileged", "files.read", "files.write", "files.hide", "files.profiles", "files.private", "files.temp", "process.launch",
    "process.privileges", "network.direct", "network.gateway", "network.names", "network.addresses", "network.fronting", "network.host_ports",
    "secrets.private", "proof.schedule",
)  # fmt: skip
# No policy asks for these by a key. Every report shows that they are missing.
NEVER = {
    "network.lookups": "Windows looks names up in a service of its own, which no rule on an account reaches",
    "process.visibility": "Windows lists the names of all processes to every account",
    "process.sockets": "named pipes and RPC services that are open to every account are open to it",
}
NO_DEFAULT_DENY = "an account alone reads what every account may. With isolation: appcontainer it does not"
SUPPORT = {
    **dict.fromkeys(("account.unprivileged", "process.privileges", "people.apart"), "accounts"),
    **dict.fromkeys(
        ("files.write", "files.hide", "files.code", "files.private", "files.temp", "files.profiles"), "ACLs"
    ),
    **dict.fromkeys(("files.workspace", "files.personal", "git.private", "secrets.private"), "ACLs"),
    **dict.fromkeys(("network.direct", "network.host_ports"), "firewall"),
    **dict.fromkeys(
        ("network.gateway", "network.names", "network.addresses", "network.fronting", "credentials.brokered"), "gateway"
    ),
    **dict.fromkeys(("process.launch", "people.access"), "launcher"),
    **dict.fromkeys(("service.fence", "proof.schedule"), "Task Scheduler"),
    **dict.fromkeys(("limits.memory", "limits.cpu", "limits.tasks"), "job object"),
    **dict.fromkeys(("files.config", "limits.disk"), "must be waived"),
    **dict.fromkeys(NEVER, "no; always reported"),
    "files.read": "AppContainer; in `native`, must be waived",
    "network.publish": "firewall; `native` only",
}
DEFAULT_TASKS = 4096
# Windows has the rate in ten-thousandths of the whole machine.
WHOLE_MACHINE = 10000


def compile_agent(
    policy: Policy, code_digest: str | None, network: Network, facts: Facts, problems: Problems
) -> Compiled:
    name, settings, own = policy.name, policy.settings, facts["agents"][policy.name]
    folders, account, is_contained = (
        host.folders_of(facts),
        layout.account(name),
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
    if_used = {
        "files.code": code,
        "service.fence": service,
        "credentials.brokered": network.placeholders,
        **people_controls(people),
    }
    controls: dict[str, str | None] = dict.fromkeys(
        [*ALWAYS, *(control for control, is_used in if_used.items() if is_used)]
    )
    controls.update(
        {
            f"limits.{limit}": None if limit in limits else "a job object has no such limit"
            for limit in {**limits, **settings["limits"]}
        }
    )
    controls.update(
        {**NEVER, "network.direct": facts["firewall_error"], "files.read": None if is_contained else NO_DEFAULT_DENY}
    )
    controls.update(_partly_enforced(policy, placed))
    extras = {*NEVER, "git.private"}
    return Compiled(
        {
            "prepare": prepare,
            "activate": activate,
            "launch": launch,
            "service": service,
            "files": files,
            "people": people,
        },
        controls,
        extras,
        notices,
    )


def _partly_enforced(policy: Policy, placed: Placed) -> dict[str, str | None]:
    settings, controls = policy.settings, dict[str, "str | None"]()
    if placed.texts or placed.cause:
        controls["files.config"] = "; and ".join(
            filter(
                None, ("the files lie in the agent's home, and it can change them until its next start", placed.cause)
            )
        )
    if settings["network"]["publish"]:
        controls["network.publish"] = (
            "an AppContainer accepts no connection on loopback" if settings["isolation"] == "appcontainer" else None
        )
    if settings["git"] == "shared" and settings["users"] and settings["files"]["workspaces"]:
        controls["git.private"] = SHARED_GIT
    return controls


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
