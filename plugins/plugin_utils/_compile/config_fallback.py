"""Where settings files go on a system that has no mounts, and so cannot show a file at a path of the host's."""

from __future__ import annotations

from typing import NamedTuple

from ...module_utils._model.layout import GIT_CONFIG
from ...module_utils._model.paths import is_in_home
from .._policy.load import Policy


class Placed(NamedTuple):
    texts: dict[str, str]
    # Those that tell a program where its file is.
    variables: dict[str, str]
    # Why files.config cannot be enforced whole.
    cause: str | None


def placed_texts(policy: Policy, files: dict[str, str], home: str, elsewhere: str) -> Placed:
    """What is not in the agent's `home` goes into the folder `elsewhere`. The launcher always tells git where its file is."""
    fallbacks = {GIT_CONFIG: "GIT_CONFIG_SYSTEM", **policy.settings["files"].get("config_fallback", {})}
    texts, variables, homeless = {}, {}, []
    for path, text in files.items():
        way = path if is_in_home(path) else fallbacks.get(path)
        if not way or (way != path and way in files):
            homeless.append(path)
        elif is_in_home(way):
            texts[home + way[1:]] = text
        else:
            texts[elsewhere + path], variables[way] = text, elsewhere + path
    cause = f"this system cannot show a file at {', '.join(homeless)} to one program alone, and files.config_fallback names no other place"
    return Placed(texts, variables, cause if homeless else None)
