"""The Windows tiers native and appcontainer: an account, ACL entries, firewall rules and a job object."""

from __future__ import annotations

from ....module_utils._model.facts import WindowsFacts, WorldAccess
from ....module_utils._model.paths import inside_any
from ....module_utils._model.plan import Service
from ....module_utils._model.policy import FileRules
from ....module_utils._model.resources import ResourceSpec
from ....module_utils._model.windows import layout
from ....module_utils._model.windows.launch import WindowsLaunch
from ....module_utils._model.windows.specs import Grants, access_key, instance_resources, old_access_key, parents
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import (
    Compiled,
    account_id,
    compile_people,
    refuse_gateway_ports,
    stored_secrets,
)
from ..config_files import config_files
from ..controls import applicable_controls
from ..findings import unenforceable
from ..network import Network
from . import host
from .findings import host_findings
from .grants import compile_files, policy_folders
from .revocation_checks import CURL_SETTINGS, without_revocation_checks
from .settings_files import place_settings
from .trust import compile_trust

NO_DEFAULT_DENY = "an account alone reads what every account may. With isolation: appcontainer it does not"
CONFIG_IS_WRITABLE = "the files lie in the agent's home, and it can change them until its next start"
DEFAULT_TASKS = 4096
# Windows has the rate in ten-thousandths of the whole machine.
WHOLE_MACHINE = 10000


def compile_agent(
    policy: Policy, code_digest: str | None, network: Network, facts: WindowsFacts, problems: Problems
) -> Compiled[WindowsLaunch]:
    name, settings, number = policy.name, policy.settings, account_id(policy, facts, problems)
    folders, account, trustees = host.folders_of(facts), layout.account_name(name), layout.agent_trustees(name)
    is_contained = settings["isolation"] == "appcontainer"
    refuse_gateway_ports(policy, problems)
    if settings.get("gpu"):
        cause = "on Windows every account can use the GPU, so there is nothing to show"
        problems.add(f"{policy.where}.gpu", f"{cause}. Remove it, or set it only for other hosts")
    files, notices = compile_files(policy, facts, problems)
    people = compile_people(policy, [], problems)
    placed = place_settings(policy, config_files(policy, network, problems))
    agent_folder, code = host.agent_folder(policy, code_digest, trustees, facts, problems)
    entries = _acl_entries(trustees, files, facts["open"][settings["isolation"]], folders.state)
    trust, trust_variables = compile_trust(policy, network, folders.agent(name), trustees)
    known_folders = policy_folders(policy, facts)
    hidden_contents: list[ResourceSpec] = [
        {"kind": "hidden_contents", "agent": name, "trustees": trustees, "path": path, "control": "files.hide"}
        for path in files["hide"]
        if path in known_folders
    ]
    prepare: list[ResourceSpec] = [
        {"kind": "local_group", "name": layout.group(name), "control": "account.unprivileged"},
        *agent_folder,
        *trust,
        {"kind": "random_file", "path": f"{folders.agent(name)}\\placeholder.seed", "control": "network.gateway"},
        {"kind": "directory", "path": folders.data(name)},
        *instance_resources(name, account, number, f"{folders.data(name)}\\service", is_contained, is_service=True),
        {"kind": "no_old_access", "agent": name, "files": files},
        *hidden_contents,
        *entries,
    ]
    activate = [*stored_secrets(policy, network), *host.user_sids(policy), host.command_file(facts, name)]
    service: Service | None = None
    if settings["service"]:
        activate.append(host.task(facts, layout.service_task(name), "service.fence", "_service", name))
        own = [f"{folders.agent(name)}\\secrets.json", f"task {layout.service_task(name)}", f"account {account}"]
        # What the service opened while a denial was missing, or under an earlier grant, stays open to it.
        denials = [access_key(spec["path"], trustees) for spec in entries if {"hide", "pin"} & set(spec["modes"])]
        service = {"depends_on": [*filter(None, [code]), *own, *denials, old_access_key(name)]}

    limits = {"tasks": DEFAULT_TASKS}
    limits.update({limit: value for limit, value in settings["limits"].items() if limit in ("memory", "cpu", "tasks")})
    if "cpu" in limits:
        limits["cpu"] = max(1, min(WHOLE_MACHINE, limits["cpu"] * WHOLE_MACHINE // 100 // facts["processors"]))
    environment = {**settings["environment"], **network.environment, **trust_variables, "SANDBOX_NAME": name}
    if code:
        environment["SANDBOX_CODE"] = code
    launch: WindowsLaunch = {
        "account": account,
        "id": number,
        "contained": is_contained,
        "profile": None,
        "code": code,
        "files": files,
        "limits": limits,
        "command": settings.get("command", []),
        "environment": without_revocation_checks(environment),
        "path": settings["path"],
        "texts": {**CURL_SETTINGS, **placed.texts},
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
        "network.publish": "an AppContainer accepts no connection on loopback" if is_contained else None,
        **unenforceable(host_findings(facts)),
    }
    controls = applicable_controls(policy, "windows", causes)
    return Compiled(prepare, activate, launch, service, files, people, controls, notices)


def _acl_entries(trustees: list[str], files: FileRules, open_to_all: WorldAccess, state: str) -> list[ResourceSpec]:
    grants = Grants()
    for path, rule in {**open_to_all["folders"], **open_to_all["profiles"]}.items():
        is_granted = inside_any(path, files["write"]) or (rule == "hide" and inside_any(path, files["read"]))
        if not is_granted and not inside_any(path, files["hide"]):
            grants.mark(path, rule)
            if rule == "no new names":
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
    specs = grants.specs(trustees)
    for spec in specs:
        if "hide" in spec["modes"]:
            spec["control"] = "files.profiles" if spec["path"].lower() in profiles else "files.hide"
        else:
            spec["control"] = "files.write"
    return specs
