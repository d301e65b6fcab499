"""The messages that root reads from ordinary users, and its replies. All are JSON.

`_broker/validation.py` checks each message against its annotations here, which must therefore evaluate on Python 3.9.
A TypedDict travels as an object, and a NamedTuple as an array.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, Optional, TypedDict, Union

from .audit import CheckoutChanges
from .git import GitMount

if TYPE_CHECKING:
    from .errors import ErrorCode

Verb = Literal["run", "exec", "job", "query", "forward"]


class CallOptions(TypedDict, total=False):
    unattended: bool  # Nobody watches this run, so the policy's timeout applies.
    checkout: bool  # The caller has named `directory` with --checkout.


class Call(CallOptions):
    """A client's first message to the helper, on Linux and macOS. The kernel says who sends it.

    Its strings are UTF-8 in any locale, with a lone surrogate for each byte that is not.
    """

    verb: Verb
    agent: str
    argv: list[str]  # The agent's arguments, the command of `exec`, the query, or the port to forward.
    directory: str
    umask: int
    terminals: tuple[bool, bool, bool]  # For each standard stream, whether it is a terminal.
    variables: dict[str, str]


class GivenKey(TypedDict):
    """What `key set` sends. The fields are those of a StoredKey, and the last three are empty without a command."""

    key: str
    upstreams: list[str]
    command: str
    every: int
    expires: int


class FetchedKey(TypedDict):
    """What a key's command gave when it was run again: a key or an error."""

    command: str
    key: str
    expires: int
    error: str


class ProgramHint(TypedDict):
    """What the client needs to explain why a program was not found in the sandbox."""

    program: str
    visible: list[str]
    search_path: list[str]
    home: str


class Reply(TypedDict, total=False):
    """The helper sends one before the command starts, one for each change of its status, and a last one."""

    notes: list[str]
    hint: ProgramHint
    renews_keys: bool  # The client must run the commands of the person's keys.
    status: int | None  # A wait status, or None if the whole sandbox was killed.
    timed_out: bool  # With the last status.
    refusals: tuple[str, float]  # The instance's file of refusals if it changed in the run, and the run's start.
    refused: str
    code: ErrorCode


class CheckoutReady(NamedTuple):
    """The checkout worker has prepared the checkout for the run."""

    mounts: list[GitMount]
    hidden: list[str]
    git_config: list[tuple[str, str]]
    git_dirs: dict[str, str]  # Each work tree's private git directory.
    search_path: list[str]
    notes: list[str]
    # Only for a platform that hides by pattern: the matches that git tracks, and the folders that patterns count from.
    tracked: list[str]
    repositories: list[str]
    # Each name in the home that `files.instructions` shows, and its real path.
    instructions: list[tuple[str, str]]


class NewMatches(NamedTuple):
    """These matches of `files.hide` have appeared during the run."""

    paths: list[str]


class NewCopies(NamedTuple):
    """A private copy of a held file or folder is needed during the run. Root answers once it is mounted."""

    mounts: list[GitMount]


class EndRun(NamedTuple):
    """The worker can no longer keep matches hidden, and waits for the run to be ended."""

    reason: str


class CheckoutClosed(NamedTuple):
    """The worker has handed the run's commits back, and exits."""

    notes: list[str]
    changes: Optional[CheckoutChanges] = None  # noqa: UP045


class WorkerFailed(NamedTuple):
    """The worker has given up, and exits."""

    reason: str


# Sent as a pair of the type's name and the message.
WorkerMessage = Union[CheckoutReady, NewMatches, NewCopies, EndRun, CheckoutClosed, WorkerFailed]
