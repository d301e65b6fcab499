"""The manual stays true to the code."""

from __future__ import annotations

import ast
import inspect
import json
import re
import subprocess
import textwrap

import pytest
import yaml
from ansible_collections.aiagent.sandbox.plugins.module_utils._model import errors
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.load import load_policies
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.problems import Problems
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._policy.variables import (
    is_agents_variable,
    read_variables,
)

from tests.reference import DOCS, refreshed

PROJECT = DOCS.parent
PAGES = [PROJECT / "README.md", *sorted(DOCS.glob("*.md")), *sorted(PROJECT.glob("examples/*/README.md"))]
TEMPLATE = r"\{\{.*?(?:default\('(.*?)'\)(?: or omit)?)? \}\}"
TEXTS = {
    **{
        f"{page.relative_to(PROJECT)} block {number}": textwrap.dedent(block)
        for page in PAGES
        for number, block in enumerate(re.findall(r"```ya?ml\n(.*?) *```", page.read_text(), re.DOTALL), 1)
    },
    **{str(path.relative_to(PROJECT)): path.read_text() for path in sorted(PROJECT.glob("examples/**/*.yml"))},
}


def _parse(text):
    return yaml.safe_load(text.replace("!vault ", ""))


def _policies_in(data):
    """Yield each policy in the data, including those in a play's or an inventory's variables."""
    if isinstance(data, dict) and any(
        is_agents_variable(str(name)) or name in ("sandbox_defaults", "sandbox_presets") for name in data
    ):
        yield data
    elif isinstance(data, (dict, list)):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _policies_in(item)


POLICIES = {
    f"{place}.{number}": policy
    for place, text in TEXTS.items()
    for number, policy in enumerate(_policies_in(_parse(text)))
}


def _template(value):
    """Replace each template with its default, or with some text if it has none."""
    return (
        re.sub(TEMPLATE, lambda match: "text" if match[1] is None else match[1], value)
        if isinstance(value, str)
        else value
    )


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text()
    assert refreshed(text) == text, "run: make docs"
    for link, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", text):
        target = page.parent / link if link else page
        assert target.exists()
        assert not anchor or anchor in _anchors(target), f"{link}#{anchor}"


def test_troubleshooting_explains_every_error_code():
    # ErrorCode exists only under TYPE_CHECKING, so it is read from the source.
    assignments = [node for node in ast.walk(ast.parse(inspect.getsource(errors))) if isinstance(node, ast.Assign)]
    (literal,) = [node.value for node in assignments if ast.unparse(node.targets[0]) == "ErrorCode"]
    section = (DOCS / "troubleshooting.md").read_text().partition("\n## Error codes\n")[2]
    assert re.findall(r"^\| `(.*?)` \|", section, re.MULTILINE) == sorted(ast.literal_eval(literal.slice))


def test_the_readme_and_the_examples_are_among_the_policies():
    assert {"README.md", "docs", "examples"} <= {re.split("[/ ]", place)[0] for place in POLICIES}


@pytest.mark.parametrize("place", POLICIES)
def test_every_policy_is_valid(place):
    problems = Problems()
    load_policies(read_variables(POLICIES[place], _template, problems), problems)
    assert problems.messages == []


@pytest.mark.parametrize("kind", ["module", "lookup", "role"])
def test_ansible_doc_has_a_page_for_every_plugin_and_role(kind):
    folders = {"module": ("plugins/modules", "plugins/action"), "role": ("roles",)}.get(kind, (f"plugins/{kind}",))
    names = sorted({f"aiagent.sandbox.{path.stem}" for folder in folders for path in PROJECT.glob(f"{folder}/[a-z]*")})
    done = subprocess.run(
        ["ansible-doc", "--json", "--type", kind, *names], input="", capture_output=True, text=True, check=True
    )
    pages = json.loads(done.stdout)
    assert sorted(pages) == names
    for page in pages.values():
        assert (
            page["entry_points"]["main"]["description"]
            if kind == "role"
            else page["doc"]["description"] and page["examples"].strip()
        )
