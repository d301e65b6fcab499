"""The macOS backend: an account, a Seatbelt profile, a gateway on loopback, and a pf anchor."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.macos import layout as names
from ....module_utils._model.macos import seatbelt
from ....module_utils._model.macos.forbidden import danger
from ....module_utils._model.macos.seatbelt import Rule
from ....module_utils._model.paths import is_in_home
from ....module_utils._model.resources import ResourceSpec
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Compiled, Facts, short_digest
from ..common import agent_variables, refuse_gateway_ports, stored_secrets
from ..config_fallback import placed_texts
from ..config_files import config_files
from ..controls import applicable_controls
from ..network import TRUST_VARIABLES, Network
from ..people import compile_people
from .grants import compile_grants

OLDEST_MACOS = 13
CA_BUNDLE = "/private/etc/ssl/cert.pem"
NO_PYTHON = "this Mac has no usable /usr/bin/python3. Run xcode-select --install on it, or if it has Xcode, sudo xcodebuild -license"


def check_host(facts: Facts, problems: Problems) -> None:
    if facts["macos"] < [OLDEST_MACOS]:
        problems.add(
            "host", f"macOS {'.'.join(map(str, facts['macos']))} is too old. Upgrade to {OLDEST_MACOS} or later"
        )
    if not facts["tools"]:
        problems.add("host", NO_PYTHON)
    elif place := facts["tools"]["not_roots"]:
        remedy = "Give it to root, or choose the Command Line Tools with xcode-select --switch"
        problems.add("host", f"root would run a Python that somebody else can replace, by way of {place}. {remedy}")
    if collision := facts["gateway"]["collision"]:
        problems.add("host", f"{collision}. No account is ever adopted: rename that one")
    if facts["foreign_program"]:
        problems.add("host", f"{layout.PROGRAM} is some other program. Move it away")


def shared_resources(facts: Facts, program_digest: str) -> list[ResourceSpec]:
    return [
        # Agents pass through it to their own folders, which cannot be mounted elsewhere.
        {"kind": "directory", "path": names.STATE, "mode": "0711", "control": "files.private"},
        {"kind": "directory", "path": names.RUNS, "mode": "0711", "control": "files.temp"},
        {"kind": "directory", "path": names.SOCKETS, "mode": "0700", "control": "network.gateway"},
        # Root never runs it by this link: with Homebrew, /usr/local/bin can be a person's.
        {"kind": "program", "archive": program_digest, "control": "process.launch"},
        {"kind": "link", "path": layout.PROGRAM, "target": names.PROGRAM, "control": "process.launch"},
        {
            "kind": "account",
            "name": layout.GATEWAY_ACCOUNT,
            "number": facts["gateway"]["id"],
            "home": "/var/empty",
            "control": "network.gateway",
        },
        *names.shared_jobs(),
    ]


def compile_agent(
    policy: Policy, code_digest: str | None, network: Network, facts: Facts, problems: Problems
) -> Compiled:
    name, settings, folder = policy.name, policy.settings, layout.agent_folder(policy.name)
    number, tools = (
        facts["agents"][name]["id"],
        facts["tools"] or dict.fromkeys(("folder", "bundle", "python", "sdk"), ""),
    )
    _check_policy(policy, facts, problems)
    # The developer's own programs, since those in /usr/bin only look for them, by ways that the profile shuts.
    developers = [f"{tools['folder']}/usr/bin", f"{tools['folder']}/Toolchains/XcodeDefault.xctoolchain/usr/bin"]
    system_path = ["/opt/homebrew/bin", "/usr/local/bin", *developers, "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
    grants, people = compile_grants(policy, facts, problems), compile_people(policy, system_path, problems)
    placed = placed_texts(policy, config_files(policy, network, problems), layout.INSIDE_HOME, names.INSIDE_CONFIG)
    code = code_digest and f"{folder}/code-{code_digest}"

    system_rules = seatbelt.system_rules([tools["bundle"], names.real(names.PROGRAM)])
    reach: list[Rule] = [("connect", seatbelt.loopback(port)) for port in settings["network"]["host_ports"]]
    reach += [("service", service) for service in seatbelt.TRUST_SERVICES if settings["network"].get("system_trust")]
    rules = [*system_rules, *([("read", names.real(code))] if code else []), *grants.rules(), *reach]
    content = seatbelt.profile_text(names.log_tag(name), rules)
    # Named by its content, so that a new one can be proved beside the one in force.
    profile = {"path": f"{folder}/profile-{short_digest(content)}.sb", "content": content, "rules": rules}

    prepare: list[ResourceSpec] = [
        {"kind": "random_file", "path": layout.seed_file(name), "control": "network.gateway"},
        *names.instance_resources(name, layout.account_name(name), number, layout.instance_folder(name)),
        {"kind": "gate", "path": folder, "gid": number, "control": "files.private"},
        *([{"kind": "tree", "path": code, "archive": code_digest, "control": "files.code"}] if code else []),
        *(
            {"kind": "acl", "agent": name, "access": access, "control": f"files.{access.level.replace('pass', 'read')}"}
            for access in grants.accesses
        ),
        {"kind": "seatbelt_profile", **profile, "control": "seatbelt.profile"},
    ]
    launch = {
        "agent": name,
        "account": layout.account_name(name),
        "id": number,
        "python": tools["python"],
        "profile": profile,
        "system_rules": system_rules,
        "filtered": not facts["unfiltered"],
        "fixed": [
            *(f"{kind} {value}" for kind, value in reach),
            *(f"publish {port}" for port in settings["network"]["publish"]),
        ],
        "processes": settings["limits"].get("tasks"),
        "code": code and names.real(code),
        "texts": placed.texts,
        "directory": layout.INSIDE_CODE if code else layout.INSIDE_HOME,
        "command": settings.get("command", []),
        "environment": {**placed.variables, **_environment(policy, network, system_path, tools["sdk"])},
        "secrets": settings["secrets"],
        "placeholders": network.placeholders,
    }
    activate = [*stored_secrets(policy, network), {"kind": "only_acls", "agent": name, "wanted": grants.accesses}]
    activate.append(
        {"kind": "link", "path": layout.shortcut(name), "target": names.PROGRAM, "control": "process.launch"}
    )
    service = None
    if settings["service"]:
        activate.append(names.service_job(name))
        taken_in = [spec["path"] for spec in prepare if spec["kind"] in ("tree", "random_file")]
        service = {
            "depends_on": [*taken_in, layout.store_file(name, "secrets"), names.plist_path(names.service_label(name))]
        }

    causes = {"files.config": placed.cause, "network.filter": facts["unfiltered"]}
    body = {
        "prepare": prepare,
        "activate": activate,
        "launch": launch,
        "service": service,
        "files": grants.files,
        "people": people,
    }
    return Compiled(body, applicable_controls(policy, "macos", causes), grants.notices)


def _check_policy(policy: Policy, facts: Facts, problems: Problems) -> None:
    if collision := facts["agents"][policy.name]["collision"]:
        problems.add(policy.where, f"{collision}. No account is ever adopted: choose another name")
    for workspace in policy.settings["files"]["workspaces"]:
        if not is_in_home(workspace) and (fault := danger(workspace, "write")):
            problems.add_value(f"{policy.where}.files.workspaces", workspace, fault)
    refuse_gateway_ports(policy, problems)


def _environment(policy: Policy, network: Network, system_path: list[str], sdk: str) -> dict[str, str]:
    own_path = [layout.INSIDE_HOME + path[1:] if is_in_home(path) else path for path in policy.settings["path"]]
    defaults = {"LANG": "en_US.UTF-8", **dict.fromkeys(TRUST_VARIABLES, CA_BUNDLE), **({"SDKROOT": sdk} if sdk else {})}
    return agent_variables(policy, network, defaults, [*own_path, *system_path])
