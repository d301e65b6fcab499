# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: results
short_description: What one of this collection's tasks did on each host
version_added: 0.2.0
description:
  - Summarises a registered result for each host of the current batch, and for each host that failed or was unreachable
    in an earlier batch. The roles pass this to M(ansible.builtin.set_stats).
  - Apart from the names of agents and controls, the summary contains no text that came from a host, because AWX turns
    it into variables of the next job.
options:
  _terms:
    description: The name of the variable in which each host's result was registered.
    required: true
    type: list
    elements: str
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Show what verify found
  ansible.builtin.debug:
    msg: "{{ lookup('aiagent.sandbox.results', 'sandbox_verified') }}"
  run_once: true
"""

RETURN = r"""
_raw:
  description: For each host, its C(status) (V(ok), V(failed), V(unreachable) or V(skipped)), C(changed) and C(agents).
  type: list
  elements: dict
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._fleet.play import Play
from ..plugin_utils._fleet.results import host_result


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **_options: Any) -> list[dict[str, Any]]:
        plays = [Play(variables or {}, term) for term in terms]
        return [{host: host_result(result) for host, result in play.so_far().items()} for play in plays]
