"""The AppArmor profile that repeats an agent's file rules as a second layer."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ....module_utils._model import layout
from ....module_utils._model.linux.apparmor import escape, folders_above
from ....module_utils._model.linux.confinement import ETC_PATHS, LOADER_PATHS, SYSTEM_FOLDERS
from ....module_utils._model.policy import FileRules
from ....module_utils._model.resources import ResourceSpec
from ..backend import short_digest


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["literal"] = escape
    return environment.from_string((Path(__file__).parent / "templates" / "apparmor.j2").read_text(encoding="utf-8"))


def resource(
    agent: str,
    files: FileRules,
    generated: list[str],
    texts: list[str],
    devices: list[str],
    more_rules: Sequence[str],
) -> ResourceSpec:
    shown = [*files["read"], *files["write"], *generated, *texts, *devices, layout.INSIDE_HOME, "/var/tmp"]
    render = functools.partial(
        _template().render,
        layout=layout,
        programs=SYSTEM_FOLDERS,
        settings=(*LOADER_PATHS, *ETC_PATHS, *generated),
        above=folders_above(shown),
        texts=texts,
        files=files,
        more_rules=more_rules,
        devices=devices,
    )
    # Named by its content, so that a new one can be proved beside the one in force.
    name = f"agent-sandbox.{agent}.{short_digest(render(name=''))}"
    return {"kind": "apparmor_profile", "name": name, "content": render(name=name), "control": "apparmor.profile"}
