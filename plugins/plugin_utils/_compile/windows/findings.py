"""What a Windows host lacks, worked out from its facts."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.facts import WindowsFacts
from ..findings import EVERY_AGENT, Finding, name_collisions

# Windows 10 1809 and Server 2019, the first with pseudo consoles.
MIN_BUILD = 17763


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
