"""One record for each key of a policy.

The record drives validation, the default, merging, the manual's table, the JSON Schema, the row in `status`, and
what a change revokes. To add a key, add its record here and its type in policy.py, and run `make docs`.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from . import changes
from .controls import CONTROLS, Missing, Platforms
from .durations import duration_text
from .policy import PolicySettings
from .tiers import TIERS
from .usage import PERIODS

EVERYWHERE = Platforms(linux="yes", macos="yes", windows="yes")


class PolicyKey(NamedTuple):
    # With its sections, joined by dots. VAR stands for a credential's name.
    name: str
    # How the controller reads a value: a name in the tables of _policy/schema.py, or the words to choose from.
    value: str | tuple[str, ...]
    doc: str
    # Layers add up their lists. Any other value replaces the one beneath.
    is_list: bool = False
    default: object = None
    # Error messages never show the value.
    secret: bool = False
    # Whether a change takes something away, so that the old plan must not stay in force if the new one fails.
    revokes: changes.ChangeRule = changes.always
    # The deploy takes it away while runs go on: in the gateway, by stopping the service, or by ending only the runs of
    # the people concerned. Otherwise a process keeps it from its start, so every run that loses it must end.
    live: bool = False
    # Turns a value into rows of `agent-sandbox status`.
    show: Callable[[Any], Iterable[str]] | None = None
    # Where it may be set besides on an agent, and whether plans record it. These are for top-level keys only.
    in_defaults: bool = True
    in_presets: bool = True
    in_plans: bool = True
    # For each platform: "yes" or a few words for the manual, None where nothing needs the key, or Missing. A deploy
    # refuses a Missing key, but leaves a preset's out with a notice. So a key that protects something needs a control
    # that is Missing instead, which must be waived whoever sets the key.
    platforms: Platforms = EVERYWHERE


def _one_row(value: object) -> list[str]:
    return [", ".join(map(str, value)) if isinstance(value, list) else str(value)]


def _rule_rows(rules: list[str]) -> list[str]:
    """Hosts share a row. A request rule has commas and a space of its own, so it gets its own."""
    hosts = [rule for rule in rules if "://" not in rule]
    return (_one_row(hosts) if hosts else []) + [rule for rule in rules if "://" in rule]


def _rows_by_folder(paths: list[str]) -> list[str]:
    """Paths in one folder share a row, as in ~/.claude/{rules,skills}."""
    names: dict[str, list[str]] = {}
    for path in paths:
        folder, slash, name = path.rpartition("/")
        names.setdefault(folder + slash, []).append(name)
    return [folder + ("{" + ",".join(each) + "}" if each[1:] else each[0]) for folder, each in names.items()]


def _mebibytes(size: int) -> list[str]:
    return [f"{size / (1 << 20):.10g}M"]


def _only_linux(cause: str) -> Platforms:
    return Platforms(linux="yes", macos=Missing(cause), windows=Missing(cause))


_INSTRUCTIONS = EVERYWHERE._replace(windows="no links, and only a skill's documents and scripts")
_BRIEFING = Platforms(linux="yes", macos="outside `~/`, may need a fallback", windows="outside `~/`, needs a fallback")
_HELD = Platforms(linux="yes", macos="put back when the run ends", windows="put back when the run ends")
_INSTALLS = _only_linux("a deploy cannot install an agent's programs there")
# These keys do nothing without one of those that have _INSTALLS.
_WITH_AN_INSTALL = Platforms(linux="yes")
_WITH_AN_IMAGE = Platforms(linux="yes")

# `command`, `environment` and `path` never revoke: an agent can run any program that it sees, with any variables.
# `files.config` always does: a settings file can hold the agent's own permission rules.
# fmt: off
_RECORDS = (
    PolicyKey(
        "command", "command", revokes=changes.never, show=lambda words: [shlex.join(words)],
        doc="The command that `run` and the service start. Give a list, or a string that is split into words. It is "
        "not run by a shell."),
    PolicyKey(
        "code", "filled_text", in_plans=False,
        doc="A folder on the controller, relative to `sandbox_root`, that is copied to the host. The agent sees it "
        "read-only as `$SANDBOX_CODE`, and starts there."),
    PolicyKey(
        "service", "boolean", default=False, revokes=changes.was_set, live=True,
        doc="Start `command` at boot, and restart it when it fails."),
    PolicyKey(
        "schedule", "calendar", revokes=lambda old, new: bool(old and not new), live=True, show=_one_row,
        platforms=_only_linux("a deploy cannot schedule jobs there"),
        doc="Start `command` as a [job](schedule.md) at these times, in systemd's calendar syntax, such as `daily` or "
        "`Mon..Fri 07:30`. Jobs never overlap."),
    PolicyKey(
        "timeout", "timeout", revokes=changes.never, show=lambda seconds: [duration_text(seconds)],
        platforms=_only_linux("it has no unattended runs"),
        doc="How long a job or another [unattended run](schedule.md#timeouts) may take, such as `30m`. By default, a "
        "job has a day and the others have no limit."),
    PolicyKey(
        "users", "person", is_list=True, revokes=changes.entry_removed, live=True, show=_one_row,
        in_presets=False,
        doc="The [users](people.md) and `%groups` who may start the agent. Root always may."),
    PolicyKey(
        "files.read", "path", is_list=True, revokes=changes.path_removed, show=list,
        doc="Host files and folders that the agent may read."),
    PolicyKey(
        "files.write", "path", is_list=True, revokes=changes.path_removed, show=list,
        doc="Host files and folders that the agent may read and write. This overrides `files.read`."),
    PolicyKey(
        "files.hide", "hidden_paths", revokes=changes.path_added, show=list,
        doc="Paths that stay [hidden](hiding.md) even inside a granted folder: host paths, `~/` paths, and "
        "`.gitignore` patterns for checkouts."),
    PolicyKey(
        "files.hold", "checkout_patterns", revokes=changes.patterns_hide_more, show=list, platforms=_HELD,
        doc="`.gitignore` patterns for more files that [wait for the user's approval](accept.md) when the agent "
        "changes them. They add to the [defaults](accept.md#what-is-held), and `!` makes an exception."),
    PolicyKey(
        "files.report", "checkout_patterns", revokes=changes.never,
        doc="Like `files.hold`, for files that take effect at once and are only named after the run."),
    PolicyKey(
        "files.workspaces", "host_or_home_path", is_list=True, revokes=changes.path_removed, live=True, show=list,
        doc="Folders in which users may start a run. The agent gets the checkout that the run starts in. `~` is the "
        "user's home."),
    PolicyKey(
        "files.personal", "personal_path", is_list=True, revokes=changes.path_removed, live=True, show=list,
        doc="Paths in a user's home that the agent may read, both there and in its own home. Missing ones are "
        "skipped."),
    PolicyKey(
        "files.instructions", "personal_path", is_list=True, revokes=changes.path_removed, live=True,
        show=_rows_by_folder,
        doc="Paths in a user's home with [their instructions, skills and commands](people.md#instructions-and-skills), "
        "of which the agent may read only those.",
        platforms=_INSTRUCTIONS),
    PolicyKey(
        "files.config", "config_files", show=list,
        doc="Read-only [files that exist only in the sandbox](#settings-files). Map each path to its text or data."),
    PolicyKey(
        "files.config_fallback", "config_fallbacks", platforms=Platforms(macos="yes", windows="yes"),
        doc="[On a Mac](macos.md#settings-files), a `files.config` file cannot appear outside `~/`. Map its path to "
        "a `~/` path, or to a variable that tells the agent where the file is."),
    PolicyKey(
        "path", "search_folder", is_list=True, revokes=changes.never,
        doc="Folders to put first on the agent's `PATH`. This grants no access, so also list them in `files.read` "
        "or `files.personal`."),
    PolicyKey(
        "git", ("private", "shared"), default="private", revokes=changes.git_unshared, live=True,
        doc="With `private`, the agent has [its own git directory](git.md), and its commits are checked and "
        "copied to the user's. With `shared`, it uses the real one."),
    PolicyKey(
        "sign_commits", "boolean", default=False, revokes=changes.was_set, live=True, in_presets=False,
        show=lambda _on: ["on"],
        doc="Have the agent's commits and tags [signed](signing.md) with the user's own SSH or GPG key, outside the "
        "sandbox."),
    PolicyKey(
        "intercept", "boolean", revokes=changes.never, in_presets=False, show=lambda _on: ["on"],
        platforms=_only_linux("a deploy does not set up people's shells there"),
        doc="When a user types the name of `command` in a workspace, [start the confined "
        "agent](bare-agents.md#steering-people-intercept). This steers people, and does not force them."),
    PolicyKey(
        "undo.enabled", "boolean", revokes=changes.never,
        doc="Whether users can [undo](undo.md) their runs, as they can by default. `undo: false` is short for this."),
    PolicyKey(
        "undo.size", "file_size", revokes=changes.never,
        doc="The space for one checkout's snapshots, of which one snapshot may take half. By default, `2G`."),
    PolicyKey(
        "undo.file_size", "file_size", revokes=changes.never,
        doc="The largest file of which a snapshot keeps a copy. By default, `256M`."),
    PolicyKey(
        "undo.days", "day_count", revokes=changes.never,
        doc="For how many days a run can be undone. By default, 14."),
    PolicyKey(
        "environment", "variables", revokes=changes.never,
        doc="Environment variables for the agent."),
    PolicyKey(
        "briefing.files", "config_files", revokes=changes.never,
        doc="Like `files.config`, for the files that [tell the agent](presets.md#the-briefing) what it may reach. "
        "`@briefing@` stands for that text.",
        platforms=_BRIEFING),
    PolicyKey(
        "briefing.environment", "variables", revokes=changes.never, platforms=_BRIEFING,
        doc="Environment variables that lead the agent to `briefing.files`."),
    PolicyKey(
        "secrets", "variables", secret=True, revokes=changes.entry_removed, show=_one_row,
        doc="Environment variables whose values must stay out of units, command lines, diffs and Ansible's output. "
        "The agent can read them."),
    PolicyKey(
        "limits.memory", "memory_size", revokes=changes.limit_lowered, show=_mebibytes,
        doc="The memory for all of the agent's processes together, such as `512M` or `2G`, and at least `32M`. "
        "Units are powers of 1024. The agent gets no swap."),
    PolicyKey(
        "limits.cpu", "cpu_percent", revokes=changes.limit_lowered, show=lambda percent: [f"{percent}%"],
        doc="The processor time for all of the agent's processes together. `100%` is one core."),
    PolicyKey(
        "limits.tasks", "task_count", revokes=changes.limit_lowered, show=_one_row,
        doc="The number of processes and threads, at least 4. The launcher's own process in each run, and in the "
        "service, counts as two."),
    PolicyKey(
        "limits.disk", "disk_size", revokes=changes.limit_lowered, show=_mebibytes,
        doc="The space for the agent's homes, data and temporary files together, such as `10G`. It is "
        "[reserved](#disk) on the host."),
    PolicyKey(
        "waive", tuple(CONTROLS), is_list=True, revokes=changes.entry_removed, in_presets=False,
        doc="The ids of controls that the agent may run without, on hosts that cannot enforce them."),
    PolicyKey(
        "presets", "filled_text", is_list=True, in_plans=False,
        doc="Names of [presets](presets.md), shipped or your own."),
    PolicyKey(
        "inherit", "boolean", default=True, in_defaults=False, in_presets=False, in_plans=False,
        doc="Whether `sandbox_defaults` applies to this agent."),
    PolicyKey(
        "state", ("present", "absent"), default="present", in_presets=False, in_plans=False,
        doc="`present` deploys the agent, and `absent` removes it."),
    PolicyKey(
        "purge", "boolean", default=False, in_presets=False, in_plans=False,
        doc="With `state: absent`, also delete the agent's home and data."),
    PolicyKey(
        "isolation", tuple(TIERS), default="native", show=_one_row,
        doc="How the agent is kept apart from the host: one of the [tiers](tiers.md)."),

    PolicyKey(
        "network.allow", "allow_rule", is_list=True, revokes=changes.allow_narrowed, live=True, show=_rule_rows,
        doc="The [hosts](network.md#rules) that the agent may reach, and the [requests](request-rules.md) "
        "that it may send. An entry without a port means port 443."),
    PolicyKey(
        "network.deny", "deny_rule", is_list=True, revokes=changes.entry_added, live=True, show=_rule_rows,
        doc="Hosts that the agent may not reach, and requests that it may not send. A host without a port means every "
        "port. This overrides `allow`."),
    PolicyKey(
        "network.approvable", "approvable_rule", is_list=True, revokes=changes.entry_removed, live=True,
        show=_one_row,
        doc="The hosts that each user may [open for their own runs](approvals.md), with `agent-sandbox allow`. Entries "
        "are written as in `allow`, without methods or paths."),
    PolicyKey(
        "network.needless", "rule", is_list=True, revokes=changes.never,
        doc="Hosts that the agent tries to reach but does not need. `denials --suggest` and a run's end leave "
        "them out."),
    PolicyKey(
        "network.host_ports", "port", is_list=True, revokes=changes.entry_removed, live=True, show=_one_row,
        doc="Ports on the host's loopback that the agent may reach as `localhost`."),
    PolicyKey(
        "network.publish", "unprivileged_port", is_list=True, revokes=changes.entry_removed, live=True,
        show=_one_row,
        doc="Ports on the agent's own loopback that are made available on the host's."),
    PolicyKey(
        "network.system_trust", "boolean", revokes=changes.was_set, platforms=Platforms(macos="yes"),
        doc="On a Mac, let the agent have the system check TLS certificates, as [Go "
        "programs](macos.md#go-programs-and-tls) need to."),
    PolicyKey(
        "network.learn_until", "deadline", revokes=changes.learning_shortened, live=True,
        doc="Until this time, at most 30 days ahead, connections to unlisted public hosts are allowed and logged."),
    PolicyKey(
        "network.upstream_proxy.url", "proxy_url", secret=True, live=True,
        doc="The company's proxy, as `http://host:port`. The URL may include the user name and password."),
    PolicyKey(
        "network.upstream_proxy.username", "username", secret=True, revokes=changes.was_set, live=True,
        doc="The user name for Basic authentication at the proxy."),
    PolicyKey(
        "network.upstream_proxy.password", "text", secret=True,
        doc="The proxy's password. The agent never sees it."),
    PolicyKey(
        "network.upstream_proxy.bypass", "rule", is_list=True, revokes=changes.entry_removed, live=True,
        doc="Hosts that are reached without the proxy. Entries have the same form as in `deny`."),

    PolicyKey(
        "credentials.VAR.value", "api_key", secret=True,
        doc="The real key. `VAR: KEY` is short for this. A preset's credential is inactive until it has a key."),
    PolicyKey(
        "credentials.VAR.personal", "boolean", revokes=changes.was_set, live=True,
        doc="Let each person [give a key of their own](personal-keys.md), which is used in place of `value`. The "
        "credential then counts as having a key."),
    PolicyKey(
        "credentials.VAR.upstream", "upstream", revokes=changes.upstream_narrowed, live=True,
        doc="The `https://` URL of the API. The key is sent nowhere else."),
    PolicyKey(
        "credentials.VAR.url_variable", "variable_name", revokes=changes.never,
        doc="A variable in which the agent gets a [local URL](credentials.md#the-local-url) for `upstream`. Most "
        "clients need none, since the real URL works."),
    PolicyKey(
        "credentials.VAR.header", "header_name", secret=True, revokes=changes.never,
        doc="The header that carries the key. By default, `Authorization`."),
    PolicyKey(
        "credentials.VAR.prefix", "header_text", revokes=changes.never,
        doc="Text to put before the key in the header. By default this is `Bearer` and a space for `Authorization`, "
        "and nothing for other headers."),
    PolicyKey(
        "credentials.VAR.placeholder_variable", "variable_name", revokes=changes.never,
        doc="The variable in which the agent gets the placeholder. By default, `VAR`."),
    PolicyKey(
        "credentials.VAR.value_from", "variable_name", secret=True, revokes=changes.was_set, live=True,
        doc="The name of another credential, whose key and `upstream` are used where this one has none."),
    PolicyKey(
        "credentials.VAR.username", "username", secret=True, revokes=changes.was_set, live=True,
        doc="Send the key as this user's password, by Basic authentication."),
    PolicyKey(
        "credentials.VAR.git", "boolean", revokes=changes.never,
        doc="Make git use the key for [its remotes](credentials.md#private-git) under `upstream`, even SSH ones."),
    PolicyKey(
        "credentials.VAR.push", "push_patterns", revokes=changes.pushes_narrowed, live=True,
        doc="The only branches that this key may [push](forges.md#limiting-pushes) to. It also closes the ways round "
        "that in the forge's API. A higher layer replaces this list, and `[]` allows no push."),
    PolicyKey(
        "credentials.VAR.budget.tokens", "amount", revokes=changes.limit_lowered, live=True,
        doc="The [most tokens](spending.md#budgets) that each person, and the service, may use with this credential "
        "on a host in one period, such as `5M` or `500k`."),
    PolicyKey(
        "credentials.VAR.budget.requests", "amount", revokes=changes.limit_lowered, live=True,
        doc="The same for requests."),
    PolicyKey(
        "credentials.VAR.budget.per", PERIODS, live=True,
        doc="The budget's period, in UTC: `day` (the default), `week` or `month`."),
    PolicyKey(
        "credentials.VAR.with_key", "conditional_keys",
        doc="Values of `environment`, `files.config`, `network.allow` and `network.needless` that apply only if "
        "this credential has a key."),
    PolicyKey(
        "credentials.VAR.without_key", "conditional_keys",
        doc="Like `with_key`, but applies only if this credential has no key."),

    PolicyKey(
        "logins.VAR.enabled", "boolean",
        doc="Whether the gateway [keeps this login](logins.md), as by default. `VAR: false` is short for this."),
    PolicyKey(
        "logins.VAR.unless", "variable_name", is_list=True,
        doc="The login is off if one of these variables is in `secrets` or `environment`, or is an active credential."),
    PolicyKey(
        "logins.VAR.budget.tokens", "amount", revokes=changes.limit_lowered, live=True,
        doc="Like `credentials.VAR.budget.tokens`, for what is used with this login."),
    PolicyKey(
        "logins.VAR.budget.requests", "amount", revokes=changes.limit_lowered, live=True,
        doc="The same for requests."),
    PolicyKey(
        "logins.VAR.budget.per", PERIODS, live=True,
        doc="The budget's period, in UTC: `day` (the default), `week` or `month`."),
    PolicyKey(
        "logins.VAR.token_url", "upstream",
        doc="The OAuth token endpoint, at which the tool signs in and refreshes its tokens."),
    PolicyKey(
        "logins.VAR.revoke_url", "upstream", revokes=changes.was_set, live=True,
        doc="The OAuth revocation endpoint, at which the tool logs out."),
    PolicyKey(
        "logins.VAR.key_url", "upstream", live=True,
        doc="An endpoint that issues an API key to a login. The gateway keeps that key too."),
    PolicyKey(
        "logins.VAR.key_field", "filled_text", revokes=changes.never,
        doc="The field of `key_url`'s answer that has the key. By default, `api_key`."),
    PolicyKey(
        "logins.VAR.key_header", "header_name", secret=True, revokes=changes.never,
        doc="The header that carries an issued API key. By default, `Authorization`, as a bearer token."),
    PolicyKey(
        "logins.VAR.allow", "request_rule", is_list=True, revokes=changes.entry_removed, live=True,
        doc="The [requests](request-rules.md) that pass with a placeholder of this login, and get the real token."),
    PolicyKey(
        "logins.VAR.public", "request_rule", is_list=True, revokes=changes.entry_removed, live=True,
        doc="The requests that pass without any token, such as the first steps of a sign-in."),
    PolicyKey(
        "logins.VAR.deny", "deny_rule", is_list=True, revokes=changes.entry_added, live=True,
        doc="Requests and whole hosts that are refused while the login is on, such as the provider's other token "
        "endpoints."),
    PolicyKey(
        "logins.VAR.prefixes", "token_prefix", is_list=True, revokes=changes.never,
        doc="If a real token starts with one of these, so does its placeholder."),
    PolicyKey(
        "logins.VAR.account", "filled_text", is_list=True, live=True,
        doc="The fields of a token answer that [identify the account](logins.md#one-account), such as `id_token.sub`."),
    PolicyKey(
        "logins.VAR.account_name", "filled_text", revokes=changes.never,
        doc="The field of a token answer that `key list` shows, such as `id_token.email`."),
    PolicyKey(
        "logins.VAR.files", "token_files", revokes=changes.never,
        doc="Where the tool stores its login, so that a deploy can [move it out](logins.md#logins-in-homes). For each "
        "`~/` file of JSON, map the fields of a token answer, and `api_key`, to the file's fields. "
        "`~/FOLDER/*: {}` names a folder of backups."),

    PolicyKey(
        "install.command", "command", revokes=changes.never, show=lambda words: [shlex.join(words)],
        platforms=_INSTALLS,
        doc="A command that a deploy runs in a sandbox of its own, to [install](install.md) what the agent needs in "
        "`$SANDBOX_INSTALL`. It is not run by a shell."),
    PolicyKey(
        "install.allow", "allow_rule", is_list=True, revokes=changes.never, show=_rule_rows, platforms=_WITH_AN_INSTALL,
        doc="The hosts that the install may reach, written as in `network.allow`. The agent does not get them."),
    PolicyKey(
        "install.tools", ("npm", "pip"), is_list=True, revokes=changes.never, platforms=_WITH_AN_INSTALL,
        doc="The package managers that `install.command` uses: `npm`, `pip` or both. A host that lacks one gets it, "
        "and the install may reach its [registry](install.md#registries)."),
    PolicyKey(
        "install.version", "install_version", revokes=changes.never, show=_one_row, platforms=_INSTALLS,
        doc="The exact version of the preset's tool to install. Without it, the agent uses the host's own copy."),
    PolicyKey(
        "install.npm", "npm_package", revokes=changes.never, show=_one_row, platforms=_WITH_AN_INSTALL,
        doc="The npm package that `install.version` is the version of. A preset sets this or the next."),
    PolicyKey(
        "install.pip", "pip_package", revokes=changes.never, show=_one_row, platforms=_WITH_AN_INSTALL,
        doc="The Python package that `install.version` is the version of."),
    PolicyKey(
        "install.node", "version_bounds", revokes=changes.never, platforms=_WITH_AN_INSTALL,
        doc="The versions of the host's Node that an install with npm accepts, such as `>=20`."),
    PolicyKey(
        "install.python", "version_bounds", revokes=changes.never, platforms=_WITH_AN_INSTALL,
        doc="The versions of the host's Python that an install with pip accepts, such as `>=3.10,<3.13`."),
    PolicyKey(
        "install.mirror.npm", "registry_url", secret=True, revokes=changes.never, show=_one_row,
        platforms=_WITH_AN_INSTALL,
        doc="The URL of the company's npm registry, which may include a login. By default, the host's npm is asked."),
    PolicyKey(
        "install.mirror.pip", "registry_url", secret=True, revokes=changes.never, show=_one_row,
        platforms=_WITH_AN_INSTALL,
        doc="The same for a Python package index."),
    PolicyKey(
        "install.minutes", "minute_count", revokes=changes.never, platforms=_WITH_AN_INSTALL,
        doc="How long the install may take. By default, 15."),
    PolicyKey(
        "install.size", "file_size", revokes=changes.never, platforms=_WITH_AN_INSTALL,
        doc="The most that the install may leave, and hold in each of its temporary folders. By default, `2G`."),

    PolicyKey(
        "image.folder", "path", show=_one_row, platforms=_WITH_AN_IMAGE,
        doc="A folder on the host that holds a root file system. It is used in place. `image: /PATH` is short for "
        "this."),
    PolicyKey(
        "image.file", "image_file", show=_one_row, platforms=_WITH_AN_IMAGE,
        doc="A tarball or a saved container image: a path on the host, or a URL."),
    PolicyKey(
        "image.sha256", "sha256", show=_one_row, platforms=_WITH_AN_IMAGE,
        doc="The digest that `file` must have."),
    PolicyKey(
        "image.suite", "suite", show=_one_row, platforms=_WITH_AN_IMAGE,
        doc="A Debian suite to build on the host."),
    PolicyKey(
        "image.packages", "package", is_list=True, show=_one_row, platforms=_WITH_AN_IMAGE,
        doc="Packages to add to `suite`."),
    PolicyKey(
        "image.mirror", "mirror", show=_one_row, platforms=_WITH_AN_IMAGE,
        doc="The mirror that `suite` is built from: a URL, or a line of `sources.list`. By default, Debian's own."),
    PolicyKey(
        "image.revision", "filled_text", show=_one_row, platforms=_WITH_AN_IMAGE,
        doc="Any text. Changing it builds `suite` again, with the latest updates."),
    PolicyKey(
        "image.reference", "image_reference", show=_one_row, platforms=_WITH_AN_IMAGE,
        doc="A container image, as `NAME@sha256:DIGEST` or a local image's id. `image: NAME@...` is short for this."),

    PolicyKey(
        "gpu", "boolean", revokes=changes.was_set, show=lambda _on: ["shown"],
        doc="Give the agent access to the host's [GPUs](gpu.md).",
        platforms=EVERYWHERE._replace(windows="only in `windows-sandbox`")),
)
# fmt: on
POLICY_KEYS = {key.name: key for key in _RECORDS}


def value_at(settings: PolicySettings, name: str) -> Any:
    """Return the value of a dotted key, or None if it is absent."""
    value: Any = settings
    for part in name.split("."):
        value = (value or {}).get(part)
    return value


def is_set(settings: Mapping[str, Any], name: str) -> bool:
    """Return True if a dotted key asks for something: it is not absent, empty or false. VAR matches any name."""
    values: list[Any] = [settings]
    for part in name.split("."):
        sections = [value for value in values if isinstance(value, Mapping)]
        values = [item for section in sections for key, item in section.items() if part in (key, "VAR")]
    return any(values)


def status_rows(settings: PolicySettings) -> Iterator[tuple[str, str]]:
    for key in _RECORDS:
        if key.show and (value := value_at(settings, key.name)):
            yield from ((key.name, text) for text in key.show(value))
