"""The keys of a policy: the one source for validation, defaults, merging and the reference page."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._engine import limits
from . import values
from .controls import CONTROLS
from .problems import Problems, safe_key, suggest
from .values import Parser

# What read() gives for a value that it has reported, or that says nothing.
UNSET: Any = object()


@dataclass(frozen=True)
class Key:
    doc: str

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        raise NotImplementedError

    def empty(self) -> Any:
        raise NotImplementedError

    def merge(self, below: Any, above: Any) -> Any:
        return above


def attempt(parse: Parser, value: object, where: str, problems: Problems, secret: bool = False) -> Any:
    try:
        return parse(value)
    except ValueError as error:
        if secret:
            problems.add(where, f"its value {error}")
        else:
            problems.add_value(where, value, str(error))
        return UNSET


@dataclass(frozen=True)
class Single(Key):
    """A later layer replaces it."""

    parse: Parser
    default: object = None

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        return attempt(self.parse, value, where, problems)

    def empty(self) -> Any:
        return self.default


@dataclass(frozen=True)
class Several(Key):
    """Layers add up. One value stands for a list of one."""

    parse: Parser

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        items = {f"{where}[{index}]": item for index, item in enumerate(value)} if isinstance(value, list) else {where: value}
        return [parsed for key, item in items.items() if (parsed := attempt(self.parse, item, key, problems)) is not UNSET]

    def empty(self) -> Any:
        return []

    def merge(self, below: Any, above: Any) -> Any:
        return list(dict.fromkeys([*below, *above]))


@dataclass(frozen=True)
class Variables(Key):
    secret: bool = False

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        def as_mapping(value: object) -> object:
            if not isinstance(value, dict):
                raise ValueError("is not a mapping. Write NAME: value on a line for each variable")
            return value

        if attempt(as_mapping, value, where, problems, self.secret) is UNSET:
            return UNSET
        found = {}
        for name, item in value.items():
            if safe_key(name) != name:
                problems.add(where, f"the entry {safe_key(name)} is not a variable. Write NAME: value, with a colon and a space")
            elif attempt(values.variable_name, name, where, problems) is not UNSET:
                found[name] = attempt(values.text, item, f"{where}.{name}", problems, self.secret)
        return {name: item for name, item in found.items() if item is not UNSET}

    def empty(self) -> Any:
        return {}

    def merge(self, below: Any, above: Any) -> Any:
        return {**below, **above}


@dataclass(frozen=True)
class Planned(Key):
    """Reserved for a later release. A value that asks for something is refused, never ignored."""

    doc: str = ""
    idle: tuple[object, ...] = ()

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        if value not in ([], {}, *self.idle):
            problems.add(where, f"this release cannot enforce this key{self.doc}. Remove it")
        return UNSET

    def empty(self) -> Any:
        return UNSET


@dataclass(frozen=True)
class Section(Key):
    keys: dict[str, Key] = field(default_factory=dict)

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        if not isinstance(value, dict):
            problems.add(where, f"{shape_of(value)} is not a mapping. Give it keys, such as {', '.join(list(self.keys)[:3])}")
            return UNSET
        found = {}
        for name, item in value.items():
            if name not in self.keys:
                problems.add(f"{where}.{safe_key(name)}", f"there is no such key. {self._suggest(name)}")
            elif item is not None:
                found[name] = self.keys[name].read(item, f"{where}.{name}", problems)
        return {name: item for name, item in found.items() if item is not UNSET}

    def _suggest(self, name: str) -> str:
        nested = [path for path, _key in self.walk() if "." in path and name in (path, path.rpartition(".")[2])]
        if nested:
            section, _dot, key = nested[0].partition(".")
            return f"Did you mean {section}: {{{key}: ...}}?"
        return suggest(name, self.keys)

    def empty(self) -> Any:
        defaults = {name: key.empty() for name, key in self.keys.items()}
        return {name: value for name, value in defaults.items() if value is not UNSET and value is not None}

    def merge(self, below: Any, above: Any) -> Any:
        return {**below, **{name: self.keys[name].merge(below.get(name), item) for name, item in above.items()}}

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Key]]:
        for name, key in self.keys.items():
            yield from key.walk(f"{prefix}{name}.") if isinstance(key, Section) else [(prefix + name, key)]


def shape_of(value: object) -> str:
    """A misplaced list may hold secrets, so it is not shown."""
    return "a list" if isinstance(value, list) else f"{value!r:.40}"


AGENT = Section(
    "",
    {
        "command": Single("What `run` and the service start: a list, or a string split into words. No shell reads it.", values.command),
        "code": Single(
            "A folder on the controller, relative to `sandbox_root`. Inside it is `$SANDBOX_CODE`, read-only, and the working directory.",
            values.filled_text,
        ),
        "service": Single("Start `command` at boot, and restart it when it fails.", values.boolean, False),
        "files": Section(
            "",
            {
                "read": Several("Host files and folders that the agent may read.", values.path),
                "write": Several("Host files and folders that it may read and write. Beats `read`.", values.path),
                "hide": Several("Host paths that it may not open, even inside a grant. Beats `write`.", values.path),
                **dict.fromkeys(("personal", "config", "workspaces"), Planned()),
            },
        ),
        "path": Several("Folders put before the system's on `PATH`. This grants nothing: also list them in `files.read`.", values.search_folder),
        "environment": Variables("Variables that the agent gets."),
        "secrets": Variables("Variables that it gets, and that stay out of units, command lines, diffs and Ansible's output.", secret=True),
        "limits": Section(
            "",
            {
                "memory": Single("For all its processes together, with no swap: `512M`, `2G`. Powers of 1024, from `32M`.", limits.parse_memory),
                "cpu": Single("Processor time for all its processes together. `100%` is one core.", limits.parse_cpu),
                "tasks": Single("Processes and threads, from 4. Each run and the service use one for their parent.", limits.parse_tasks),
                "disk": Planned(),
            },
        ),
        "waive": Several("Ids of controls to go without on hosts that cannot enforce them.", values.one_of(*CONTROLS)),
        "presets": Several("Names of fragments from `sandbox_presets`.", values.filled_text),
        "inherit": Single("Whether `sandbox_defaults` lies under this agent.", values.boolean, True),
        "state": Single("`present` or `absent`.", values.one_of("present", "absent"), "present"),
        "purge": Single("With `state: absent`, also delete the agent's home and data.", values.boolean, False),
        "isolation": Single(
            "The kind of wall. Only `native` is built.",
            values.one_of("native", "chroot", "nspawn", "docker", "podman", "vm", "appcontainer", "windows-sandbox"),
            "native",
        ),
        "network": Section(
            "",
            dict.fromkeys(("allow", "deny", "host_ports", "publish", "upstream_proxy", "learn_until"), Planned(": agents have no network")),
        ),
        **dict.fromkeys(("credentials", "users", "image"), Planned()),
        "git": Planned(idle=("private",)),
        "gpu": Planned(idle=(False,)),
    },
)
