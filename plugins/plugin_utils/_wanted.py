"""Hashes a host's policy, to compare it with what is deployed. This works without the vault password or the code."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._core.comparison import Digests, differing_names, digests
from ..module_utils._model.errors import SandboxError
from ._compile.sources import Sources
from ._policy.load import Policy, load_policies
from ._policy.presets import own_folder
from ._policy.problems import MAX_SHOWN, Problems
from ._policy.templating import LEFT_OUT, Template
from ._policy.variables import read_variables


def wanted_digests(
    variables: Mapping[str, Any], template: Template, names: list[str], salt: str, for_windows: bool
) -> dict[str, Digests]:
    """Return the digests of each named agent. Raise SandboxError if the policy is too broken to compare."""
    root = _root(variables, template)
    unreadable = Problems()
    values = read_variables(variables, template, unreadable)
    has_gaps = unreadable.messages or _fill_empty_secrets(values, variables) != values
    # Unreadable values are replaced with random text. Whatever then differs between two loads depends on one of them.
    policies, presets_folder = _load(variables, _with_random_fallback(template), root, unreadable)
    reloaded = _load(variables, _with_random_fallback(template), root, unreadable)[0] if has_gaps else policies
    chosen = [policies[name] for name in names if name in policies]
    sources, code_problems = (
        Sources(root, variables.get("ansible_inventory_sources", []), chosen, presets_folder),
        Problems(),
    )
    with_code = [policy for policy in chosen if _has_readable_code(policy, root)]
    code = {name: archive.digest for name, archive in sources.read_code(with_code, code_problems, for_windows).items()}
    if code_problems.messages:
        raise _cannot_compare(code_problems.messages)

    def digests_of(policy: Policy) -> Digests:
        return digests(dict(policy.recorded_settings), code.get(policy.name), policy.secrets, policy.keys, salt)

    wanted = {}
    for policy in chosen:
        known = digests_of(policy)
        unknown = differing_names(known, digests_of(reloaded[policy.name]))
        if not all(name.startswith(("secrets.", "keys.")) for name in unknown):
            raise _cannot_compare(unreadable.messages)
        if "code" in policy.settings and policy.name not in code:
            unknown.append("code")
        wanted[policy.name] = {**known, **dict.fromkeys(unknown)}
    return wanted


def _has_readable_code(policy: Policy, root: str) -> bool:
    return "code" in policy.settings and os.path.exists(os.path.join(root, os.path.expanduser(policy.settings["code"])))


def _root(variables: Mapping[str, Any], template: Template) -> str:
    try:
        typed = template(variables.get("sandbox_root"))
    except AnsibleError:
        raise _cannot_compare(["sandbox_root: its value cannot be templated. Check its expression."]) from None
    if typed is LEFT_OUT or not typed:
        typed = variables.get("inventory_dir") or os.getcwd()
    return os.path.expanduser(os.path.expandvars(str(typed)))


def _with_random_fallback(template: Template) -> Template:
    def template_or_random(value: Any) -> Any:
        try:
            return template(value)
        except AnsibleError:
            return _random_text()

    return template_or_random


def _random_text() -> str:
    return f"unreadable-{os.urandom(8).hex()}"


def _fill_empty_secrets(value: Any, written: Any, path: tuple[str, ...] = ()) -> Any:
    """Treat a templated key or secret that is empty as unreadable. lookup('env') is empty for an unset variable."""
    if isinstance(value, dict):
        return {
            key: _fill_empty_secrets(item, written.get(key) if isinstance(written, Mapping) else written, (*path, key))
            for key, item in value.items()
        }
    is_templated = isinstance(written, str) and ("{{" in written or "{%" in written)
    return _random_text() if value == "" and is_templated and _is_secret(path) else value


def _is_secret(path: tuple[str, ...]) -> bool:
    # In the other variables, the name of an agent or a preset comes before the policy's keys.
    keys = path[1:] if path[0] == "sandbox_defaults" else path[2:]
    secret_key = r"secrets\.\w+|credentials\.\w+(\.value)?|network\.upstream_proxy\.password"
    return bool(re.fullmatch(secret_key, ".".join(keys)))


def _load(
    variables: Mapping[str, Any], template: Template, root: str, unreadable: Problems
) -> tuple[dict[str, Policy], str]:
    problems = Problems()
    values = _fill_empty_secrets(read_variables(variables, template, problems), variables)
    presets_folder = own_folder(root, values, problems)
    policies = load_policies(values, problems, presets_folder)
    if problems.messages:
        # An error about the random text would hide the real cause.
        raise _cannot_compare(unreadable.messages or problems.messages)
    return policies, presets_folder


def _cannot_compare(causes: list[str]) -> SandboxError:
    return SandboxError(
        " ".join(["The host cannot be compared with its policy.", *causes[:MAX_SHOWN]]), "policy-invalid"
    )
