"""Has the host prove its agents, and notices those that its inventory expects and it lacks."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._fleet.asking import AskingAction


class ActionModule(AskingAction):
    module = "verify"

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        if "deployed" in result and (missing := [name for name in result["expected"] or [] if name not in result["deployed"]]):
            notice = f"The policy has {', '.join(missing)}, but this host does not, so nothing was proved of that. Deploy it."
            if self.named:
                result.update(failed=True, msg="\n".join(filter(None, (result.get("msg"), notice))))
            else:
                self._display.warning(f"{(task_vars or {}).get('inventory_hostname')}: {notice}")
        return result
