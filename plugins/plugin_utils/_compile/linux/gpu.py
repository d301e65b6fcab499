"""What `gpu: true` adds to a sandbox's mounts on Linux."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.linux.images import GPU_LIBRARIES, GPU_PROGRAMS
from ....module_utils._model.mounts import MountSpec
from ..._policy.load import Policy


@dataclass
class Gpu:
    mounts: list[MountSpec] = field(default_factory=list)

    @property
    def readable(self) -> list[str]:
        return [entry["path"] for entry in self.mounts if entry["kind"] != "device"]

    def extend(self, environment: dict[str, str]) -> dict[str, str]:
        """Add the driver's folders to the search paths, after those that the policy names."""
        extended = dict(environment)
        for name, folder in (("LD_LIBRARY_PATH", GPU_LIBRARIES), ("PATH", GPU_PROGRAMS)):
            if any(path.startswith(folder) for path in self.readable):
                extended[name] = ":".join(filter(None, (environment.get(name), folder)))
        return extended


def compile_gpu(policy: Policy, facts: LinuxFacts, has_own_root: bool) -> Gpu:
    if not policy.settings.get("gpu") or not (found := facts["gpu"]):
        return Gpu()
    gpu = Gpu()
    gpu.mounts += [{"kind": "device", "path": path} for path in found["devices"]]
    gpu.mounts += [{"kind": "system", "path": path, "optional": True} for path in found["paths"]]
    if has_own_root:
        for folder, files in ((GPU_LIBRARIES, found["libraries"]), (GPU_PROGRAMS, found["programs"])):
            for name, source in files.items():
                gpu.mounts.append({"kind": "own", "path": f"{folder}/{name}", "source": source})
    return gpu
