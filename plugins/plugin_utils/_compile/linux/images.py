"""An agent's image, as resources of its plan."""

from __future__ import annotations

from ....module_utils._model.forbidden import danger
from ....module_utils._model.resources import ResourceSpec
from ..._policy.load import Policy
from ..._policy.problems import Problems


def image_resources(policy: Policy, image_format: str, problems: Problems) -> list[ResourceSpec]:
    """What builds it, and last the image itself."""
    source = dict(policy.settings.get("image", {}))
    if "packages" in source:
        source["packages"] = sorted(set(source["packages"]))
    if "folder" in source and (fault := danger(source["folder"], "read")):
        problems.add_value(
            f"{policy.where}.image.folder",
            source["folder"],
            f"{fault.partition('. ')[0]}. Give the image a folder of its own",
        )
    tools: list[ResourceSpec] = [{"kind": "package", "program": "mmdebstrap"}] if "suite" in source else []
    return [
        *tools,
        {"kind": "image", "agent": policy.name, "form": image_format, "source": source, "control": "process.launch"},
    ]
