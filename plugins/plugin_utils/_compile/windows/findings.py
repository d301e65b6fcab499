"""What a Windows host lacks, worked out from its facts."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.facts import WindowsFacts
from ....module_utils._model.windows import layout
from ..findings import EVERY_AGENT, Finding, name_collisions

# Windows 10 1809 and Server 2019, the first with pseudo consoles.
MIN_BUILD = 17763
BATCH_RIGHT = "SeBatchLogonRight"


def host_findings(facts: WindowsFacts) -> Iterator[Finding]:
    if facts["build"] < MIN_BUILD:
        remedy = "Upgrade to Windows 10 1809, Server 2019 or later"
        yield Finding("windows-old", f"Windows build {facts['build']} is too old", remedy, EVERY_AGENT)
    if not facts["is_64_bit"]:
        cause = f"{facts['python']} is a 32-bit Python, which sees other folders than Windows does"
        yield Finding("python-32-bit", cause, "Use a 64-bit one", EVERY_AGENT)
    yield from name_collisions(facts)
    if facts["firewall_error"]:
        remedy = "Turn Windows Firewall on for every profile, and let it apply local rules"
        yield Finding("firewall-off", facts["firewall_error"], remedy, controls=("network.direct",))
    yield from _logon_findings(facts["contested_rights"])


def _logon_findings(contested: list[str]) -> Iterator[Finding]:
    remedy = f"In that policy, add each agent's group {layout.group('NAME')} and the account {layout.GATEWAY_ACCOUNT}"
    if BATCH_RIGHT in contested:
        cause = 'Group Policy sets "Log on as a batch job", so no agent can start after its next refresh'
        yield Finding("batch-logon-managed", cause, remedy)
    if denials := [right for right in contested if right != BATCH_RIGHT]:
        cause = f"Group Policy sets {', '.join(denials)}, so verify fails from each refresh until the next start"
        yield Finding("logon-denials-managed", cause, remedy)
