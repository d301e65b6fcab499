"""One record for each key of a policy.

The record drives validation, the default, merging, the manual's table, the JSON Schema, the row in `status`, and
what a change revokes. To add a key, add its record here and its type in policy.py, and run `make docs`.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from . import changes
from .controls import CONTROLS
from .policy import PolicySettings
from .tiers import TIERS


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


def _one_row(value: object) -> list[str]:
    return [", ".join(map(str, value)) if isinstance(value, list) else str(value)]


def _mebibytes(size: int) -> list[str]:
    return [f"{size / (1 << 20):.10g}M"]


# `command`, `environment` and `path` never revoke: an agent can run any program that it sees, with any variables.
# `files.config` always does: a settings file can hold the agent's own permission rules.
# fmt: off
_RECORDS = (
    PolicyKey(
        "command", "command", revokes=changes.never, show=lambda words: [shlex.join(words)],
        doc="What `run` and the service start: a list, or a string split into words. No shell reads it."),
    PolicyKey(
        "code", "filled_text", in_plans=False,
        doc="A folder on the controller, relative to `sandbox_root`. Inside it is `$SANDBOX_CODE`, read-only, and the"
        " working directory."),
    PolicyKey(
        "service", "boolean", default=False, revokes=changes.was_set, live=True,
        doc="Start `command` at boot, and restart it when it fails."),
    PolicyKey(
        "users", "person", is_list=True, revokes=changes.entry_removed, live=True, show=_one_row,
        in_presets=False, doc="The [people](people.md) and `%groups` who may start the agent. Root always may."),
    PolicyKey(
        "files.read", "path", is_list=True, revokes=changes.path_removed, show=list,
        doc="Host files and folders that the agent may read."),
    PolicyKey(
        "files.write", "path", is_list=True, revokes=changes.path_removed, show=list,
        doc="Host files and folders that it may read and write. Beats `read`."),
    PolicyKey(
        "files.hide", "hidden_paths", revokes=changes.path_added, show=list,
        doc="What is [hidden](hiding.md) even inside a grant: host paths, `~/` paths, and `.gitignore` patterns for"
        " checkouts."),
    PolicyKey(
        "files.workspaces", "host_or_home_path", is_list=True, revokes=changes.path_removed, live=True, show=list,
        doc="Folders under which a person's checkout is shared for one run. `~` is their home."),
    PolicyKey(
        "files.personal", "personal_path", is_list=True, revokes=changes.path_removed, live=True, show=list,
        doc="Paths in a person's home, shown read-only under both homes. Missing ones are skipped."),
    PolicyKey(
        "files.config", "config_files", show=list,
        doc="[Files that exist only inside](#settings-files), read-only: a path, and its text or data."),
    PolicyKey(
        "files.config_fallback", "config_fallbacks", show=list,
        doc="For a `config` file outside `~/` [on a Mac](macos.md#settings-files): its path, and a variable to name it"
        " or a `~/` path."),
    PolicyKey(
        "path", "search_folder", is_list=True, revokes=changes.never,
        doc="Folders put before the system's on `PATH`. This grants nothing: also list them in `files.read` or"
        " `files.personal`."),
    PolicyKey(
        "git", ("private", "shared"), default="private", revokes=changes.git_unshared, live=True,
        doc="`private`: the agent has [its own git directory](git.md), and its commits arrive when the run ends."
        " `shared`: the real one."),
    PolicyKey("environment", "variables", revokes=changes.never, doc="Variables that the agent gets."),
    PolicyKey(
        "secrets", "variables", secret=True, revokes=changes.entry_removed, show=_one_row,
        doc="Variables that it gets, and that stay out of units, command lines, diffs and Ansible's output."),
    PolicyKey(
        "limits.memory", "memory_size", revokes=changes.limit_lowered, show=_mebibytes,
        doc="For all its processes together, with no swap: `512M`, `2G`. Powers of 1024, from `32M`."),
    PolicyKey(
        "limits.cpu", "cpu_percent", revokes=changes.limit_lowered, show=lambda percent: [f"{percent}%"],
        doc="Processor time for all its processes together. `100%` is one core."),
    PolicyKey(
        "limits.tasks", "task_count", revokes=changes.limit_lowered, show=_one_row,
        doc="Processes and threads, from 4. Each run and the service use one for their parent."),
    PolicyKey(
        "limits.disk", "disk_size", revokes=changes.limit_lowered, show=_mebibytes,
        doc="For its homes, data and temporary files together, and [set aside](#disk) on the host: `10G`."),
    PolicyKey(
        "waive", tuple(CONTROLS), is_list=True, revokes=changes.entry_removed, in_presets=False,
        doc="Ids of controls to go without on hosts that cannot enforce them."),
    PolicyKey(
        "presets", "filled_text", is_list=True, in_plans=False,
        doc="Names of [presets](presets.md), shipped or your own."),
    PolicyKey(
        "inherit", "boolean", default=True, in_defaults=False, in_presets=False, in_plans=False,
        doc="Whether `sandbox_defaults` lies under this agent."),
    PolicyKey(
        "state", ("present", "absent"), default="present", in_presets=False, in_plans=False,
        doc="`present` or `absent`."),
    PolicyKey(
        "purge", "boolean", default=False, in_presets=False, in_plans=False,
        doc="With `state: absent`, also delete the agent's home and data."),
    PolicyKey(
        "isolation", tuple(TIERS), default="native", show=_one_row,
        doc="How the agent is kept apart from the host: one of the [tiers](tiers.md)."),

    PolicyKey(
        "network.allow", "allow_rule", is_list=True, revokes=changes.entry_removed, live=True, show=_one_row,
        doc="The [hosts](network.md#rules) that the agent may reach. Without a port, 443."),
    PolicyKey(
        "network.deny", "rule", is_list=True, revokes=changes.entry_added, live=True, show=_one_row,
        doc="Hosts that it may not reach. Without a port, all. Beats `allow`."),
    PolicyKey(
        "network.needless", "rule", is_list=True, revokes=changes.never,
        doc="Hosts that it asks for but works without. `denials --suggest` leaves them out."),
    PolicyKey(
        "network.host_ports", "port", is_list=True, revokes=changes.entry_removed, live=True, show=_one_row,
        doc="Ports of the host's loopback that it reaches at `localhost`."),
    PolicyKey(
        "network.publish", "unprivileged_port", is_list=True, revokes=changes.entry_removed, live=True,
        show=_one_row, doc="Ports of its own loopback that are shown on the host's."),
    PolicyKey(
        "network.system_trust", "boolean", revokes=changes.was_set,
        doc="On a Mac, let it ask the system about certificates, as [Go programs](macos.md#go-programs-and-tls) do."),
    PolicyKey(
        "network.learn_until", "deadline", revokes=changes.learning_shortened, live=True,
        doc="A time, at most 30 days ahead, until which unlisted public names pass and are logged."),
    PolicyKey(
        "network.upstream_proxy.url", "proxy_url", secret=True, live=True,
        doc="The company's proxy, as `http://host:port`. It may hold the user and password."),
    PolicyKey(
        "network.upstream_proxy.username", "username", secret=True, revokes=changes.was_set, live=True,
        doc="For Basic authentication at the proxy."),
    PolicyKey("network.upstream_proxy.password", "text", secret=True, doc="Its password, which is kept as keys are."),
    PolicyKey(
        "network.upstream_proxy.bypass", "rule", is_list=True, revokes=changes.entry_removed, live=True,
        doc="Hosts that are reached directly, written as in `deny`."),

    PolicyKey(
        "credentials.VAR.value", "api_key", secret=True,
        doc="The real key. `VAR: KEY` is short for it. A preset's credential is inactive without one."),
    PolicyKey(
        "credentials.VAR.upstream", "upstream", revokes=changes.upstream_narrowed, live=True,
        doc="The one `https://` URL that gets the key."),
    PolicyKey(
        "credentials.VAR.url_variable", "variable_name", revokes=changes.never,
        doc="The variable in which the agent gets the local URL to use instead."),
    PolicyKey(
        "credentials.VAR.header", "header_name", secret=True, revokes=changes.never,
        doc="The header that carries the key. By default, `Authorization`."),
    PolicyKey(
        "credentials.VAR.prefix", "header_text", revokes=changes.never,
        doc="Put before the key. By default `Bearer` and a space in `Authorization`, and else nothing."),
    PolicyKey(
        "credentials.VAR.placeholder_variable", "variable_name", revokes=changes.never,
        doc="The variable in which the agent gets the placeholder. By default, `VAR`."),
    PolicyKey(
        "credentials.VAR.value_from", "variable_name", secret=True, revokes=changes.was_set, live=True,
        doc="Another credential, whose key this one uses while it has no `value`."),
    PolicyKey(
        "credentials.VAR.username", "username", secret=True, revokes=changes.was_set, live=True,
        doc="Send the key as this user's password, by Basic authentication."),
    PolicyKey(
        "credentials.VAR.git", "boolean", revokes=changes.never,
        doc="Lead [git's remotes](network.md#private-git) beneath `upstream` through the local URL."),
    PolicyKey(
        "credentials.VAR.with_key", "conditional_keys",
        doc="`environment`, `files.config`, `network.allow` and `network.needless` that apply only while it has a"
        " key."),
    PolicyKey("credentials.VAR.without_key", "conditional_keys", doc="The same, for while it has none."),

    PolicyKey(
        "image.folder", "path", show=_one_row,
        doc="A root file system on the host, used where it is. `image: /PATH` is short for it."),
    PolicyKey(
        "image.file", "image_file", show=_one_row,
        doc="A tarball or a saved container image: a path on the host, or a URL."),
    PolicyKey("image.sha256", "sha256", show=_one_row, doc="The digest that `file` must have."),
    PolicyKey("image.suite", "suite", show=_one_row, doc="A Debian suite to build on the host."),
    PolicyKey("image.packages", "package", is_list=True, show=_one_row, doc="Packages to add to `suite`."),
    PolicyKey(
        "image.mirror", "mirror", show=_one_row,
        doc="Where `suite` comes from: a URL, or a line of `sources.list`. By default, Debian."),
    PolicyKey(
        "image.revision", "filled_text", show=_one_row,
        doc="Any text. A new one builds `suite` again, with its updates."),
    PolicyKey(
        "image.reference", "image_reference", show=_one_row,
        doc="`NAME@sha256:DIGEST`, or a local image's id. `image: NAME@...` is short for it."),

    PolicyKey(
        "gpu", "boolean", revokes=changes.was_set, show=lambda _on: ["shown"],
        doc="Show the host's [GPUs](gpu.md)."),
)
# fmt: on
POLICY_KEYS = {key.name: key for key in _RECORDS}


def value_at(settings: PolicySettings, name: str) -> Any:
    """Return the value of a dotted key, or None if it is absent."""
    value: Any = settings
    for part in name.split("."):
        value = (value or {}).get(part)
    return value


def status_rows(settings: PolicySettings) -> Iterator[tuple[str, str]]:
    for key in _RECORDS:
        if key.show and (value := value_at(settings, key.name)):
            yield from ((key.name, text) for text in key.show(value))
