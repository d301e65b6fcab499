"""The control records, and the ids that the rest of the source uses."""

from __future__ import annotations

import ast
import re

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.controls import CONTROLS
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.policy_keys import POLICY_KEYS

from tests.import_graph import PLUGINS

# Each key, and the section that it lies in.
KEY_NAMES = {*POLICY_KEYS, *(name.rpartition(".")[0].removesuffix(".VAR") for name in POLICY_KEYS)}
# The calls whose first argument is a control's id.
TAKE_A_CONTROL = {"CheckResult", "Check", "must_work", "must_fail", "must_fail_inside", "site_check", "excuse"}


def ids_in(source):
    """Yield each string that is used as a control's id."""
    for node in ast.walk(ast.parse(source)):
        found = []
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in TAKE_A_CONTROL:
            found = node.args[:1]
        elif isinstance(node, ast.Dict):
            found = [value for key, value in zip(node.keys, node.values) if getattr(key, "value", None) == "control"]
        yield from (each.value for each in found if isinstance(each, ast.Constant))


def lookalikes_in(source):
    """Yield each string that starts like a control's id, wherever it stands."""
    groups = "|".join({name.partition(".")[0] for name in CONTROLS})
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and re.fullmatch(rf"({groups})\.[a-z_]+", str(node.value)):
            yield node.value


def unknown_ids(source):
    file_names = re.compile(r".*\.(json|service|target|socket|sock|log|lock|conf|py|txt|exe)")
    lookalikes = {text for text in lookalikes_in(source) if not file_names.fullmatch(text)} - KEY_NAMES
    return {*ids_in(source), *lookalikes} - CONTROLS.keys()


def test_the_source_names_no_unknown_control():
    found = {path.name: unknown for path in PLUGINS.rglob("*.py") if (unknown := unknown_ids(path.read_text()))}
    assert found == {}


@pytest.mark.parametrize(
    "source",
    ['CheckResult("file.read", True, "")', '{"control": "proces.launch"}', 'unit("name", "service.fense")'],
)
def test_a_misspelt_id_is_found(source):
    assert unknown_ids(source)


@pytest.mark.parametrize("control", CONTROLS.values(), ids=CONTROLS)
def test_a_record_is_complete(control):
    assert control.meaning.endswith(".") and control.remedy.endswith(".")
    assert any(control.platforms)
    assert set(control.needs) <= KEY_NAMES
    assert all(getattr(control.platforms, platform) for platform in control.default_on)
