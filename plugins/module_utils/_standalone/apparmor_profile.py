"""The module apparmor_profile: loads an AppArmor profile that the administrator wrote."""

from __future__ import annotations

import hashlib
import os
import re
from typing import Any, TypedDict

from .._engine.reconcile import Reconciler
from .._model.errors import SandboxError
from .._platform.linux.privileged import apparmor
from .._platform.linux.resources.packages import Package
from .._system.commands import find_program, run
from .arguments import argument_error, profile_name

# This goes last, so that the line numbers in the parser's errors match the administrator's text.
MARK = "# Managed by aiagent.sandbox. Edits are undone by the next run.\n"
# Files that AppArmor ignores at boot.
SKIPPED_AT_BOOT = r"README|.*\.(dpkg-(new|old|dist|bak|remove)|pac(save|new)|rpm(new|save)|orig|rej)"
NO_APPARMOR = "AppArmor is not enabled on this host"


class Options(TypedDict):
    name: str
    content: str | None
    state: str


def manage_profile(params: Options, reconciler: Reconciler) -> dict[str, Any]:
    name = profile_name("name", params["name"])
    if name.startswith("agent-sandbox.") or name == "unconfined" or re.fullmatch(SKIPPED_AT_BOOT, name):
        raise argument_error("name", name, "is reserved by deploy or by AppArmor. Choose another name")
    text = (params["content"] or "").rstrip("\n") + "\n"
    profile = apparmor.Profile(name, text + MARK)
    found = profile.observe()
    if found and MARK not in found.get("content", ""):
        problem = f"is in use, loaded or as {profile.path}, and this module did not make it"
        raise argument_error("name", name, f"{problem}. Choose another name")
    if params["state"] == "absent":
        reconciler.discard(profile)
    else:
        _require_host_support(name)
        reconciler.ensure(Package("apparmor_parser"))
        if find_program("apparmor_parser"):
            # With this line, a change to an included file changes the profile too, so that it is loaded again.
            digest = hashlib.sha256(profile.parse("--preprocess")).hexdigest()
            profile = apparmor.Profile(name, f"{text}# Digest with its included files: {digest}\n{MARK}")
            if found != profile.desired():
                _validate(profile)
        reconciler.ensure(profile)
    return {"path": profile.path}


def _require_host_support(name: str) -> None:
    if not apparmor.is_enabled():
        raise SandboxError(
            f"{NO_APPARMOR}, so {name} cannot be enforced. Boot a kernel with AppArmor, or skip this task here."
        )
    for folder in ("disable", "force-complain"):
        if os.path.lexists(link := f"/etc/apparmor.d/{folder}/{name}"):
            raise argument_error(
                "name", name, f"would not be enforced after a reboot, because of {link}. Delete that link"
            )


def _validate(profile: apparmor.Profile) -> None:
    defined = profile.parse("--names").decode(errors="replace").splitlines()
    if {name.partition("//")[0] for name in defined} != {profile.name} or profile.name not in defined:
        raise SandboxError(
            f"content: it defines {', '.join(defined) or 'no profile'}. "
            f"Define {profile.name} and its children, and nothing else."
        )
    # Only the parser's dump tells a profile's mode before it is loaded.
    dump = run("apparmor_parser", "--skip-cache", "--skip-kernel-load", "--debug", data=profile.content.encode())
    if mode := re.search(rb"Mode:\s+(complain|kill|unconfined|prompt|default_allow)\b", dump.stderr + dump.stdout):
        raise SandboxError(
            f"content: it sets the mode {mode[1].decode()}, and this module loads in enforce mode only. "
            "Remove that flag."
        )
    # Some errors show only when the rules are compiled.
    profile.parse("--skip-kernel-load")
