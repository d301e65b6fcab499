"""Runs the engine inside an Ansible module."""

from __future__ import annotations

import os
import traceback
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
    except Exception as error:
        # Ansible's own report of a crash has no message, and would leave out the changes.
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}, line {place.lineno}"
        message = f"The host's program crashed in {where}: {type(error).__name__}: {error}"
        fields = {"failed": True, "msg": message, "exception": traceback.format_exc()}
    result = {**reconciler.result(module._diff), **fields}
    for warning in [*result.pop("notices", []), *reconciler.left_behind]:
        module.warn(warning)
    if result.pop("failed", False):
        module.fail_json(**{"error_code": "failed", **result})
    module.exit_json(**result)
