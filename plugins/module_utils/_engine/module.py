"""Runs the engine inside an Ansible module."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from .._model.errors import SandboxError, failed_result
from .reconcile import Reconciler


def run_module(module: Any, work: Callable[[Reconciler], dict[str, Any]]) -> None:
    """Run `work`, which returns the module's own result fields. A failure still reports what had changed by then."""
    reconciler = Reconciler(module.check_mode)
    try:
        if os.geteuid() != 0:
            raise SandboxError("This needs root. Set become: true, or connect as root.", "needs-root")
        fields = work(reconciler)
    except (SandboxError, OSError) as error:
        fields = failed_result(error)
    result = {**reconciler.result(module._diff), **fields}
    for warning in [*result.pop("notices", []), *reconciler.left_behind]:
        module.warn(warning)
    if result.pop("failed", False):
        module.fail_json(**{"error_code": "failed", **result})
    module.exit_json(**result)
