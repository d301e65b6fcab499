"""The plan: all that the controller compiles for one agent, as JSON. Manifests store it, so its keys never change."""

from __future__ import annotations

from typing import Literal, TypedDict, cast

from .errors import SandboxError
from .launch import Launch, LinuxLaunch
from .network.personal_keys import PersonalCredential
from .policy import FileRules, GitOptions, Login, PolicySettings, SharedBudget, UndoSettings
from .resources import ResourceSpec

# The gateway uses the first, and the second after a renewal. The agent trusts both, but not the proof's.
CertificateRole = Literal["served", "successor", "proof"]
# With any of these policy keys, an agent's gateway looks names up. Each one's last word is its key in GatewayPlan.
KEYS_THAT_RESOLVE = ("network.allow", "network.approvable", "network.learn_until", "credentials", "logins")


class PlannedControl(TypedDict):
    id: str
    unenforced: str | None  # Why this host cannot enforce it.
    waived: bool


class BrokeredCredential(GitOptions):
    variable: str
    host: str
    port: int
    path: str
    header: str
    prefix: str
    key: str  # The key's name in the agent's store, never its value.


class GatewayProxy(TypedDict):
    host: str
    port: int
    username: str | None
    password: str  # The password's name in the agent's store, never its value.
    bypass: list[str]


class PlannedCertificate(TypedDict):
    """The public side of a certificate with which the gateway answers for an opened host."""

    host: str
    role: CertificateRole
    store: str  # The root-only store that has the certificate and its key.
    anchor: str  # The certificate of its CA, as PEM.
    starts: int  # Both are Unix times.
    expires: int


class _GatewayPlan(TypedDict):
    allow: list[str]
    deny: list[str]
    host_ports: list[int]
    publish: list[int]
    learn_until: float  # A Unix time, or 0.
    credentials: dict[str, BrokeredCredential]  # By their port on the sandbox's loopback.
    proxy: GatewayProxy | None


class GatewayPlan(_GatewayPlan, total=False):
    upstreams: dict[str, str]  # By HOST:PORT, the credential that goes there. Plans of 0.1.0 and 0.2.0 lack it.
    needless: list[str]  # They lack this too, and the next two.
    logins: dict[str, Login]  # Only if there are any. Their hosts are in `upstreams`.
    approvable: list[str]
    agent: str
    budgets: list[SharedBudget]  # Only a plan that has any has this.
    personal_keys: dict[str, PersonalCredential]  # By variable. Only a plan that has any has this.


class _UserPolicy(TypedDict):
    users: list[str]
    workspaces: list[str]
    personal: list[str]
    hide: list[str]
    patterns: list[str]  # The entries of files.hide that are .gitignore patterns.
    path: list[str]
    git: str


class UserPolicy(_UserPolicy, total=False):
    """What people's runs get. Paths that start with ~ are resolved for each person, at their run."""

    # Plans of 0.2.0 lack these.
    undo: UndoSettings
    instructions: list[str]
    hold: list[str]
    report: list[str]
    writable: list[str]  # The grants in which the agent can plant links.
    sign_commits: bool
    fuse: bool  # Linux: paths that cannot be idmapped are shared through bindfs.


class Service(TypedDict):
    depends_on: list[str]  # The keys of the resources whose change restarts it.


class _Plan(TypedDict):
    version: int
    name: str
    generation: str
    policy: PolicySettings
    controls: list[PlannedControl]
    network: GatewayPlan
    prepare: list[ResourceSpec]  # Made before the proof, beside the plan in force.
    activate: list[ResourceSpec]  # Made once the proof has passed.
    launch: Launch
    service: Service | None
    files: FileRules  # Real paths on the host, less what a stronger rule overrides.


class Plan(_Plan, total=False):
    people: UserPolicy | None  # None if the policy has no users. Plans of 0.1.0 lack it.
    certificates: list[PlannedCertificate]  # Only with opened hosts.
    profile_rules: list[str]  # With users and AppArmor: the agent's rules, to which the host adds each person's.


class DeployRequest(TypedDict):
    plans: list[Plan]
    shared: list[ResourceSpec]  # What all agents of the host need.
    absent: dict[str, bool]  # The agents to remove, and whether to purge each.


def user_policy(plan: Plan) -> UserPolicy:
    if not (people := plan.get("people")):
        raise SandboxError(f"The policy of {plan['name']} has no users.")
    return people


# A host holds only plans that were compiled for its own platform, so such a cast is safe in that platform's code.
def linux_launch(plan: Plan) -> LinuxLaunch:
    return cast(LinuxLaunch, plan["launch"])
