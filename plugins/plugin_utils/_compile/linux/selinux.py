"""What a host with SELinux needs: our policy module, and a context for the units that act for people."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.linux.confinement import Settings
from ....module_utils._model.linux.selinux import UNCONFINED_LOGIN
from ....module_utils._model.resources import ResourceSpec

SOURCE = Path(__file__).with_name("agent_sandbox.cil")


def resources(facts: LinuxFacts) -> list[ResourceSpec]:
    if not facts["selinux"]:
        return []
    content = SOURCE.read_text(encoding="utf-8")
    return [{"kind": "selinux_module", "name": SOURCE.stem, "content": content, "control": "process.launch"}]


def helper_settings(facts: LinuxFacts) -> Settings:
    """Return the settings for the helper and the scheduled proof.

    The reference policy runs services in initrc_t. From there, a person's ssh-keygen would enter a domain of its own,
    and the folders that we make in their home would get the wrong label.
    """
    if facts["selinux"] and facts["selinux"]["contexts"] == [UNCONFINED_LOGIN]:
        return [("SELinuxContext", UNCONFINED_LOGIN)]
    return []
