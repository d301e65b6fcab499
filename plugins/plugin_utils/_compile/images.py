"""An agent's image, as resources of its plan."""

from __future__ import annotations

from ...module_utils._engine.paths import is_within
from ...module_utils._host.forbidden import danger
from .._policy.load import Policy
from .._policy.problems import Problems
from .backend import Spec


def image_resources(policy: Policy, image_format: str, problems: Problems) -> list[Spec]:
    """What builds it, and last the image itself."""
    source = dict(policy.settings.get("image", {}))
    if "packages" in source:
        source["packages"] = sorted(set(source["packages"]))
    if "folder" in source:
        writable = policy.host_paths["write"]
        if fault := danger(source["folder"], "read"):
            problems.add_value(f"{policy.where}.image.folder", source["folder"], f"{fault.partition('. ')[0]}. Give the image a folder of its own")
        elif any(is_within(path, source["folder"]) or is_within(source["folder"], path) for path in writable):
            problems.add_value(f"{policy.where}.image.folder", source["folder"], "overlaps files.write, so the agent could change it. Move one")
    tools: list[Spec] = [{"kind": "package", "program": "mmdebstrap"}] if "suite" in source else []
    return [*tools, {"kind": "image", "agent": policy.name, "form": image_format, "source": source, "control": "process.launch"}]
