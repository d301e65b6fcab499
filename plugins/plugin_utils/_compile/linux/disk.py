"""limits.disk on Linux: one volume for an agent's homes, data and temporary files, and a bounded journal."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.linux.confinement import Settings, unit_text
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.resources import ResourceSpec

TEMP_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
LOG_BYTES = str(64 << 20)


def resources(agent: str, size: int | None) -> list[ResourceSpec]:
    """There is a resource even without a limit, which moves the data back when one is lifted."""
    volume: ResourceSpec = {"kind": "volume", "path": layout.data_folder(agent), "size": size}
    if not size:
        return [volume]
    path = f"/etc/systemd/journald@{layout.log_namespace(agent)}.conf"
    content = unit_text(Journal=[("SystemMaxUse", LOG_BYTES), ("RuntimeMaxUse", LOG_BYTES), ("ForwardToSyslog", "no")])
    return [
        {"kind": "package", "program": "mke2fs"},
        {**volume, "control": "limits.disk"},
        {"kind": "file", "path": path, "content": content, "control": "limits.disk"},
    ]


def mounts(agent: str, size: int | None) -> list[MountSpec]:
    if not size:
        return []
    source = f"{layout.data_folder(agent)}/{layout.VOLUME_TEMP}"
    temp: list[MountSpec] = [{"kind": "temp", "path": path, "source": source} for path in TEMP_FOLDERS]
    return [*temp, {"kind": "empty", "path": layout.JOURNAL_SOCKETS}]


def service_settings(agent: str, size: int | None) -> Settings:
    return [("LogNamespace", layout.log_namespace(agent))] if size else []
