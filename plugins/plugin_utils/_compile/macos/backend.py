"""The macOS backend: an account, a Seatbelt profile, a gateway on loopback, and a pf anchor."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.facts import DeveloperTools, MacFacts
from ....module_utils._model.macos import layout as names
from ....module_utils._model.macos import seatbelt
from ....module_utils._model.macos.forbidden import danger
from ....module_utils._model.macos.launch import MacLaunch
from ....module_utils._model.macos.seatbelt import Rule
from ....module_utils._model.paths import is_in_home
from ....module_utils._model.resources import ResourceSpec
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import (
    Compiled,
    account_id,
    compile_people,
    gateway_account,
    posix_environment,
    posix_service,
    refuse_gateway_ports,
    short_digest,
    shortcut,
    stored_secrets,
)
from ..config_files import config_files, place_without_mounts
from ..controls import applicable_controls
from ..findings import unenforceable
from ..network import Network
from ..trust import TRUST_VARIABLES, go_variables, store_files, trust_variables
from .findings import host_findings
from .grants import compile_grants

# Lets compiling go on without the developer tools, so that all problems are reported at once.
NO_TOOLS: DeveloperTools = {"folder": "", "bundle": "", "not_roots": None, "python": "", "sdk": ""}


def shared_resources(facts: MacFacts, program_digest: str) -> list[ResourceSpec]:
    return [
        # Agents pass through it to their own folders, which cannot be mounted elsewhere.
        {"kind": "directory", "path": names.STATE, "mode": "0711", "control": "files.private"},
        {"kind": "directory", "path": names.RUNS, "mode": "0711", "control": "files.temp"},
        {"kind": "directory", "path": names.SOCKETS, "mode": "0700", "control": "network.gateway"},
        # Root never runs it by this link: with Homebrew, /usr/local/bin can be a person's.
        {"kind": "program", "archive": program_digest, "control": "process.launch"},
        {"kind": "link", "path": layout.PROGRAM, "target": names.PROGRAM, "control": "process.launch"},
        gateway_account(facts, home="/var/empty"),
        *names.shared_jobs(),
    ]


def compile_agent(
    policy: Policy, code_digest: str | None, network: Network, facts: MacFacts, problems: Problems
) -> Compiled[MacLaunch]:
    name, settings, folder = policy.name, policy.settings, layout.agent_folder(policy.name)
    number, tools = account_id(policy, facts, problems), facts["tools"] or NO_TOOLS
    for workspace in settings["files"]["workspaces"]:
        if not is_in_home(workspace) and (error := danger(workspace, "write")):
            problems.add_value(f"{policy.where}.files.workspaces", workspace, error)
    refuse_gateway_ports(policy, problems)
    # The developer tools in /usr/bin are shims, which look for the real ones in ways that the profile denies.
    tools_path = [f"{tools['folder']}/usr/bin", f"{tools['folder']}/Toolchains/XcodeDefault.xctoolchain/usr/bin"]
    system_path = ["/opt/homebrew/bin", "/usr/local/bin", *tools_path, "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
    grants, people = compile_grants(policy, facts, problems), compile_people(policy, system_path, problems)
    texts = config_files(policy, network, problems)
    placed = place_without_mounts(policy, texts, layout.INSIDE_HOME, names.INSIDE_CONFIG)
    code = f"{folder}/code-{code_digest}" if code_digest else None

    stores = [f"{folder}/trust-{short_digest(network.anchors)}.{ending}" for ending in ("pem", "jks")]
    trust = store_files(stores[0], stores[1], network.anchors) if network.anchors else []

    system_rules = seatbelt.system_rules([tools["bundle"], names.real(names.PROGRAM)])
    own_paths = [*filter(None, [code]), *(spec["path"] for spec in trust)]
    own_rules: list[Rule] = [("read", names.real(path)) for path in own_paths]
    network_rules = [("connect", seatbelt.loopback(port)) for port in settings["network"]["host_ports"]]
    if settings["network"].get("system_trust"):
        network_rules += [("service", service) for service in seatbelt.TRUST_SERVICES]
    rules = [*system_rules, *seatbelt.TOOL_RULES, *own_rules, *grants.rules(), *network_rules]
    content = seatbelt.profile_text(names.log_tag(name), rules)
    # Named by its content, so that a new one can be proved beside the one in force.
    path = f"{folder}/profile-{short_digest(content)}.sb"

    prepare: list[ResourceSpec] = [
        {"kind": "random_file", "path": layout.seed_file(name), "control": "network.gateway"},
        *names.instance_resources(name, layout.account_name(name), number, layout.instance_folder(name)),
        {"kind": "gate", "path": folder, "gid": number, "control": "files.private"},
        *trust,
    ]
    if code and code_digest:
        prepare.append({"kind": "tree", "path": code, "archive": code_digest, "control": "files.code"})
    for access in grants.accesses:
        control = "files.write" if access.level == "write" else "files.read"
        prepare.append({"kind": "acl", "agent": name, "access": access, "control": control})
    prepare.append(
        {"kind": "seatbelt_profile", "path": path, "content": content, "rules": rules, "control": "seatbelt.profile"}
    )

    defaults = {"LANG": "en_US.UTF-8", **dict.fromkeys(TRUST_VARIABLES, names.CA_BUNDLE)}
    if tools["sdk"]:
        defaults["SDKROOT"] = tools["sdk"]
    published = [("publish", port) for port in settings["network"]["publish"]]
    launch: MacLaunch = {
        "agent": name,
        "account": layout.account_name(name),
        "id": number,
        "python": tools["python"],
        "profile": {"path": path, "content": content, "rules": rules},
        "system_rules": system_rules,
        "filtered": not facts["unfiltered"],
        "fixed": [f"{kind} {value}" for kind, value in (*network_rules, *published)],
        "processes": settings["limits"].get("tasks"),
        "code": names.real(code) if code else None,
        "texts": placed.texts,
        "directory": layout.INSIDE_CODE if code else layout.INSIDE_HOME,
        "command": settings.get("command", []),
        "environment": {**placed.variables, **posix_environment(policy, network, defaults, system_path)},
        "secrets": settings["secrets"],
        "placeholders": network.placeholders,
    }
    if trust:
        launch["environment"].update(trust_variables(policy, names.real(stores[0]), names.real(stores[1])))
        launch["environment"].update(go_variables(policy))
    activate = stored_secrets(policy, network)
    activate += [{"kind": "only_acls", "agent": name, "wanted": grants.accesses}, shortcut(name, names.PROGRAM)]
    service = None
    if settings["service"]:
        activate.append(names.service_job(name))
        service = posix_service(name, prepare, names.plist_path(names.service_label(name)))
    causes = {"files.config": placed.cause, **unenforceable(host_findings(facts))}
    controls = applicable_controls(policy, "macos", causes)
    return Compiled(prepare, activate, launch, service, grants.files, people, controls, grants.notices)
