"""The text of an agent's `files.config`, and the places where such a file cannot be."""

from __future__ import annotations

import fnmatch
import json
import posixpath
from collections.abc import Callable
from typing import Any

import yaml

from ...module_utils._model.forbidden import NEVER_GRANTED, SHARED_TEMP
from ...module_utils._model.launch import PLACEHOLDER_MARK
from ...module_utils._model.linux.confinement import ETC_PATHS, LOADER_PATHS, SYSTEM_FOLDERS
from ...module_utils._model.paths import is_within
from .._policy.load import Policy
from .._policy.problems import Problems
from .network import Network, with_local_urls
from .toml import toml_text

GENERATED = ("/etc/passwd", "/etc/group", "/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf")
# A * stands for part of one name.
SANDBOXES_OWN = (
    *SYSTEM_FOLDERS,
    *NEVER_GRANTED,
    *SHARED_TEMP,
    *LOADER_PATHS,
    *ETC_PATHS,
    *GENERATED,
    "/etc/ld.so.preload",
)


def _yaml_text(data: Any) -> str:
    return str(yaml.safe_dump(data, sort_keys=False))


WRITERS: dict[str, Callable[[Any], str]] = {
    ".json": lambda data: json.dumps(data, indent=2, ensure_ascii=False) + "\n",
    ".toml": toml_text,
    ".yaml": _yaml_text,
    ".yml": _yaml_text,
}


def config_files(policy: Policy, network: Network, problems: Problems) -> dict[str, str]:
    """By path, which is absolute or starts with ~/ for the agent's home."""
    files, where = {}, f"{policy.where}.files.config"
    for path, content in sorted(policy.settings["files"]["config"].items()):
        if obstacle := _obstacle(path, policy):
            problems.add_value(where, path, obstacle)
        else:
            filled = _filled(content, network, f"{where}.{path}", problems)
            files[path] = filled if isinstance(filled, str) else WRITERS[posixpath.splitext(path)[1].lower()](filled)
    return files


def _obstacle(path: str, policy: Policy) -> str | None:
    files = policy.settings["files"]
    for own in SANDBOXES_OWN:
        if all(map(fnmatch.fnmatchcase, path.split("/"), own.split("/"))):
            return f"collides with {own}, which the sandbox provides. Choose a path of its own, under /etc or ~/"
    for key in ("read", "write", "hide", "personal", "workspaces"):
        # As a workspace, ~ is the person's home, not the agent's.
        for other in (other for other in files[key] if key == "personal" or other.startswith("/")):
            if is_within(path, other) or is_within(other, path):
                return f"collides with {other} in files.{key}. Narrow that, or drop the file with files: {{config: {{{path}: false}}}}"
    if above := next((other for other in files["config"] if other != path and is_within(path, other)), None):
        return f"lies in {above}, which is a file. Keep one of the two"
    return None


def _filled(content: Any, network: Network, where: str, problems: Problems) -> Any:
    """Before the data is written out, so that a URL is escaped as its format wants."""
    if isinstance(content, dict):
        return {
            _filled(name, network, where, problems): _filled(item, network, where, problems)
            for name, item in content.items()
        }
    if isinstance(content, list):
        return [_filled(item, network, where, problems) for item in content]
    if not isinstance(content, str):
        return content
    if mark := PLACEHOLDER_MARK.search(content):
        problems.add(where, f"{mark[0]} works only in environment. Have the file name the placeholder's variable")
        return content
    return with_local_urls(content, network.local_urls, where, problems)
