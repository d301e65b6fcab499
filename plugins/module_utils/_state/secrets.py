"""Reads an agent's root-only files: its secrets, the keys that its gateway holds, and the seed of its placeholders."""

from __future__ import annotations

from .._model import layout
from .._model.errors import SandboxError
from .._model.launch import PLACEHOLDER_MARK
from .._model.plan import Plan
from .._system.files import read_text
from .state_file import read_record


def read_stored(name: str, store: str) -> dict[str, str]:
    values: dict[str, str] = read_record(layout.store_file(name, store)).get("secrets", {})
    return values


def placeholder(name: str, variable: str) -> str:
    """Return a credential's placeholder. It is the same for the agent's whole life, as programs may store it."""
    import hashlib  # This loads OpenSSL, which most launches do not need.

    try:
        seed = read_text(layout.seed_file(name))
    except FileNotFoundError:
        raise SandboxError(f"{layout.seed_file(name)} is missing. Deploy again.") from None
    return "placeholder-" + hashlib.sha256(f"{seed} {variable}".encode()).hexdigest()[:40]


def private_variables(plan: Plan) -> dict[str, str]:
    name, launch = plan["name"], plan["launch"]
    stored = read_stored(name, "secrets") if launch["secrets"] else {}
    if missing := [variable for variable in launch["secrets"] if variable not in stored]:
        raise SandboxError(f"the secrets {', '.join(missing)} are missing from this host. Deploy again.")
    by_credential = {credential: placeholder(name, credential) for credential in launch["placeholders"].values()}
    marked = {
        variable: PLACEHOLDER_MARK.sub(lambda mark: by_credential.get(mark[1], mark[0]), value)
        for variable, value in launch["environment"].items()
        if PLACEHOLDER_MARK.search(value)
    }
    placeholders = {variable: by_credential[credential] for variable, credential in launch["placeholders"].items()}
    return {**marked, **{variable: stored[variable] for variable in launch["secrets"]}, **placeholders}
