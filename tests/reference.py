"""Fills the manual's tables from the schema and the list of controls, and writes the JSON Schema: make docs."""

from __future__ import annotations

import re
from pathlib import Path

from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.plan import SUPPORT
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.controls import CONTROLS
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.keys import Single
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.schema import AGENT

from . import json_schema

DOCS = Path(__file__).parents[1] / "docs"


def _keys():
    rows = ["| Key | Meaning | Default |", "|---|---|---|"]
    for name, key in AGENT.walk():
        default = f"`{str(key.default).lower()}`" if isinstance(key, Single) and key.default is not None else ""
        rows.append(f"| `{name}` | {key.doc} | {default} |")
    return rows


def _controls():
    return [
        "| Control | What holds |",
        "|---|---|",
        *(f"| `{name}` | {meaning} |" for name, meaning in CONTROLS.items()),
    ]


def _platforms():
    rows = [["Control", *SUPPORT], ["---"] * (1 + len(SUPPORT))]
    rows += [[f"`{name}`", *(column.get(name, "-") for column in SUPPORT.values())] for name in CONTROLS]
    return [f"| {' | '.join(row)} |" for row in rows]


def refreshed(text):
    tables = {"keys": _keys, "controls": _controls, "platforms": _platforms}
    pattern = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(
        pattern, lambda match: match[1] + "\n".join(tables[match[2]]()) + "\n" + match[3], text, flags=re.DOTALL
    )


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text()))
    json_schema.PATH.write_text(json_schema.text())
