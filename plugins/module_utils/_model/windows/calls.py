"""The JSON messages between the client, the helper, the stub and the gateway on Windows, and from the controller.

`_broker/validation.py` checks a person's RunCall against its annotations, which must therefore evaluate on Python 3.9.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

from ..git import GitMount

if TYPE_CHECKING:
    from ..network.settings import CanarySettings, GatewaySettings
    from ..plan import Plan, UserPolicy
    from ..resources import ResourceSpec
    from ..results import CheckResult
    from ..stores import PersonalSettings


class Checkout(TypedDict):
    """A checkout that the caller's own process has prepared. The helper checks its paths against the policy again."""

    root: str
    directory: str
    git_dir: str  # The private git directory, or empty.
    git_config: list[tuple[str, str]]
    mounts: list[GitMount]
    hidden: list[str]
    tracked: list[str]  # The matches of files.hide that git tracks, which stay open.


class _RunCall(TypedDict):
    verb: Literal["run", "exec", "service"]
    agent: str
    argv: list[str]
    search_path: str  # The caller's PATH.


class RunCall(_RunCall, total=False):
    console: tuple[int, int]  # Columns and lines, if the caller has a console.
    checkout: Checkout
    instructions: list[str]  # Names in the person's home, within files.instructions.


class Preparation(TypedDict, total=False):
    """What the caller's own process must know before a run."""

    sandbox_file: str  # With isolation: windows-sandbox, the file to open in place of a run.
    people: UserPolicy
    home: str
    notes: list[str]
    renews_keys: bool  # The caller must run the commands of the person's keys.


class RunReply(TypedDict, total=False):
    """The helper sends one when the command has started, and one with `status` when it has ended."""

    notes: list[str]
    status: int
    refusals: tuple[str, float]  # The gateway's latest refusals, a line of JSON each, and when the run began.
    checks: list[CheckResult]  # Only for a probe.


class WindowsInstance(NamedTuple):
    """The service's instance of an agent, or a person's."""

    name: str
    account: str
    number: int
    folder: str
    resources: list[ResourceSpec]


class ProbeCall(TypedDict):
    plan: Plan
    instance: WindowsInstance
    shares: list[ResourceSpec]
    canary: CanarySettings
    variables: dict[str, str]


class _Command(TypedDict):
    # An upgrade sends these to the helper of 0.2.0 before it restarts it, so the verbs and replies keep their names.
    # census: return a Snapshot. end: end the runs `units`. align: apply the plan in force to the gateways and limits
    # of `agent`. take_back: revoke the shares of `agent` that no run needs. probe: run the probe inside the
    # confinement. outside: run it without any.
    verb: Literal["census", "end", "align", "take_back", "probe", "outside"]


class Command(_Command, total=False):
    """What only an administrator may ask of the helper."""

    agent: str
    units: list[str]
    probe: ProbeCall


class RunRecord(TypedDict, total=False):
    """Who started a person's run, and under which policy. It is empty for any other run."""

    uid: int
    person: tuple[str, int, list[str], str]  # The name, uid, SIDs and home.
    people: UserPolicy
    launch: dict[Literal["directory"], str]


class RunInfo(TypedDict):
    unit: str
    agent: str
    purpose: str  # run, service or probe.
    generation: str
    seat: str  # The instance's name.
    record: RunRecord
    facts: list[CheckResult]  # What was read from its token and its job at the start.


class Snapshot(TypedDict):
    program: str | None  # The digest of the program that the helper was started from.
    runs: list[RunInfo]
    gateways: dict[str, str]  # By instance, the hash of the config that its gateway enforces.


class StubConfig(TypedDict):
    command: list[str]
    console: tuple[int, int] | None
    directory: str
    variables: dict[str, str]
    # What the stub puts in the home first: empty folders, personal paths with their sources, and files.config.
    folders: list[str]
    mirrors: dict[str, str]
    mirrors_record: str | None  # The file that lists an earlier run's mirrors, if this run is a person's.
    texts: dict[str, str]


class ModuleRequest(TypedDict):
    """What the controller sends in place of running a Python module."""

    call: str
    arguments: dict[str, Any]
    check_mode: bool
    diff: bool
    digest: str | None  # Of the program that must do the work, or None if the installed one will do.


class GatewayCommand(TypedDict, total=False):
    records: dict[str, int]  # The first command has only this: the gateway's handles of its GATEWAY_RECORDS.
    settings: GatewaySettings
    personal: PersonalSettings
    canary: CanarySettings
    refusals: bool  # The reply then has the latest refusals, as JSON between tabs.
    end: bool
