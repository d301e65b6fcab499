"""What a host tells the controller about itself, so that a policy can be compiled for it."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .plan import PlannedCertificate


class PathOwner(TypedDict, total=False):
    name: str
    home: str | None  # None if the account cannot log in.
    uid: int  # Linux
    gid: int  # Linux
    is_person: bool  # macOS: only the files of a person may be given ACL entries.


class ClosedFolder(TypedDict):
    path: str
    owner: PathOwner


class _PathFacts(TypedDict):
    type: Literal["folder", "file", "special", "missing", "refused"]


class PathFacts(_PathFacts, total=False):
    """One path of a policy. If it is missing or refused, it has at most `path` and `cause`."""

    path: str  # The real path.
    cause: str  # Why it is refused.
    # Linux and macOS
    owner: PathOwner
    read: bool  # Whether the agent's account may already do so.
    write: bool
    links: list[Any]  # Root's links on the way: their paths, and on Linux each with its target.
    idmap: bool  # Linux: whether it can be idmapped.
    public: bool  # macOS: whether every account may read it.
    closed_above: list[ClosedFolder]  # macOS: the folders above it that not every account may enter.


class AccountFacts(TypedDict, total=False):
    id: int  # The one that it has or would get. The gateway on Windows has none.
    collision: str | None  # Says which foreign account has its name.


class AgentFacts(AccountFacts):
    paths: dict[str, PathFacts]  # By the path as the policy writes it.


class _Facts(TypedDict):
    stored: list[str | None]  # The archives that need not be sent again.
    deployed: list[str]
    gateway: AccountFacts
    agents: dict[str, AgentFacts]


class Facts(_Facts, total=False):
    platform: str  # Added by the module: Linux, Darwin or Windows.
    certificates: dict[str, list[PlannedCertificate]]  # Added by the module: by agent, those that the host holds.
    controller_paths: dict[str, list[str]]  # Added by the controller: by mode, its own files, if it is this host.


class GpuFacts(TypedDict):
    devices: list[str]
    paths: list[str]
    libraries: dict[str, str]
    programs: dict[str, str]


class MachineFacts(TypedDict):
    architecture: str
    without_kvm: str | None  # Why a virtual machine would be emulated.
    lacks_9p: bool  # True if no QEMU that can share folders is installed or can be.


class Distribution(TypedDict):
    name: str
    family: list[str]  # The ID and ID_LIKE of os-release.


class ResolverFacts(TypedDict):
    links: dict[str, str]  # For each place that the resolver's files link to, the file or folder to mount.
    is_private: bool  # True if not every account may read resolv.conf.


class StorageFacts(TypedDict):
    home_parents: list[str]  # The folders that hold people's homes.
    unmappable: dict[str, str]  # The type of each mount that cannot be idmapped.
    local_locks: list[str]  # The NFS mounts whose locks other hosts do not see.
    has_fuse: bool
    has_bindfs: bool


class SelinuxFacts(TypedDict):
    mode: str  # "enforcing" or "permissive".
    contexts: list[str]  # Those of _model/linux/selinux.py that the policy has.


class FapolicydFacts(TypedDict):
    reads_trust_files: bool
    watches_sandboxes: bool  # By default it watches only the host's own mounts.


class LinuxFacts(Facts):
    distribution: Distribution
    python: list[int] | None  # The version of /usr/bin/python3.
    python_lacks: dict[str, list[str]]  # For that Python and Ansible's, by path: what it was built without.
    disabled_namespaces: list[str]
    missing_programs: list[str]
    can_install: bool  # Whether it has a package manager that we know.
    resolver: ResolverFacts
    systemd: int | None
    kernel: list[int]
    hostname: str
    mounts: list[str]
    storage: StorageFacts
    apparmor: bool
    selinux: SelinuxFacts | None
    fapolicyd: FapolicydFacts | None  # Only where it is enforcing.
    unenforceable_limits: dict[str, str]  # By limit, the cause.
    locked_noexec: bool  # No sandbox could run a program from its own folders.
    foreign_program: bool
    ca_bundle: str | None
    java_store: str | None  # The CAs of the distribution's Java, if we can add to a copy of them.
    gpu: GpuFacts | None
    machines: MachineFacts


class DeveloperTools(TypedDict):
    folder: str
    bundle: str
    not_roots: str | None  # A place on the way to its Python that somebody other than root can change.
    python: str
    sdk: str


class MacFacts(Facts):
    macos: list[int]
    tools: DeveloperTools | None
    unfiltered: str | None  # Why pf cannot be used.
    foreign_program: bool


class WorldAccess(TypedDict):
    """What every account may change or read, each with the rule that denies it."""

    folders: dict[str, str]
    profiles: dict[str, str]


class WindowsFacts(Facts):
    build: int
    is_64_bit: bool
    processors: int
    folders: list[str]
    python: str
    firewall_error: str | None
    contested_rights: list[str]  # The logon rights that Group Policy takes from agents' accounts at each refresh.
    open: dict[str, WorldAccess]  # By tier.
    profiles: str
