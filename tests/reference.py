"""Fills the manual's tables from the schema and the list of controls, and writes the JSON Schema: make docs."""

from __future__ import annotations

import re
from pathlib import Path

from ansible_collections.aiagent.sandbox.plugins.module_utils._model.controls import CONTROLS, Missing
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.policy_keys import EVERYWHERE, POLICY_KEYS

from . import json_schema
from .parity.comparison import KNOWN
from .parity.suites import SUITES

DOCS = Path(__file__).parents[1] / "docs"


def _keys():
    rows = ["| Key | Meaning | Default |", "|---|---|---|"]
    for name, key in POLICY_KEYS.items():
        default = f"`{str(key.default).lower()}`" if key.default is not None else ""
        rows.append(f"| `{name}` | {key.doc} | {default} |")
    return rows


def _controls():
    return [
        "| Control | What holds |",
        "|---|---|",
        *(f"| `{name}` | {control.meaning} |" for name, control in CONTROLS.items()),
    ]


def _support(control, support):
    if isinstance(support, Missing):
        return "must be waived" if control.waiver == "required" else "no; always reported"
    return support or "-"


def _platforms():
    rows = [["Control", "Linux", "macOS", "Windows"], ["---"] * 4]
    for name, control in CONTROLS.items():
        rows.append([f"`{name}`", *(_support(control, support) for support in control.platforms)])
    return [f"| {' | '.join(row)} |" for row in rows]


def _key_support(name, platform):
    support = getattr(POLICY_KEYS[name].platforms, platform)
    if isinstance(support, Missing):
        return "refused"
    controls = [each for each in CONTROLS.values() if each.needs[-1:] == (name,) and each.waiver == "required"]
    for enforcement in (getattr(control.platforms, platform) for control in controls):
        if isinstance(enforcement, Missing) or enforcement == "must be waived":
            return "must be waived"
    return support or "-"


def _keys_by_platform():
    rows = [["Key", "Linux", "macOS", "Windows"], ["---"] * 4]
    for name in POLICY_KEYS:
        cells = tuple(_key_support(name, platform) for platform in EVERYWHERE._fields)
        if cells != EVERYWHERE:
            rows.append([f"`{name}`", *cells])
    return [f"| {' | '.join(row)} |" for row in rows]


def _differences():
    rows = ["| Control | What differs | Tests |", "|---|---|---|"]
    for cause in KNOWN:
        tiers = f" Only in {', '.join(f'`{tier}`' for tier in cause['tiers'])}." if "tiers" in cause else ""
        # Python's names repeat their part's.
        tests = ", ".join(f"`{re.sub(r'test[.][^ ]*[.]', '', test)}`" for test in cause["tests"])
        rows.append(f"| `{cause['boundary']}` | {cause['effect']}{tiers} | {tests} |")
    return rows


def _left_out():
    rows = ["| Suite | Tests | Why |", "|---|---|---|"]
    for name, suite in SUITES.items():
        for reason, patterns in suite.left_out.items():
            rows.append(f"| `{name}` | {', '.join(f'`{pattern}`' for pattern in patterns.split())} | {reason} |")
    return rows


def refreshed(text):
    tables = {
        "keys": _keys,
        "controls": _controls,
        "platforms": _platforms,
        "keys_by_platform": _keys_by_platform,
        "differences": _differences,
        "left_out": _left_out,
    }
    pattern = r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(
        pattern, lambda match: match[1] + "\n".join(tables[match[2]]()) + "\n" + match[3], text, flags=re.DOTALL
    )


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text()))
    json_schema.PATH.write_text(json_schema.text())
