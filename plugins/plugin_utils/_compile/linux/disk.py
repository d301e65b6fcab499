"""limits.disk on Linux: one volume for an agent's homes, data and temporary files, and a bounded journal of its own."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.layout import VOLUME_TEMP
from ....module_utils._model.linux.confinement import Settings, unit_text
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.resources import ResourceSpec

TEMP_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
MOST_LOG_BYTES = 64 << 20


def resources(agent: str, size: int | None) -> list[ResourceSpec]:
    """Without a limit there is a resource too, which moves the data back when one is lifted."""
    volume = {"kind": "volume", "path": layout.data_folder(agent), "size": size}
    if not size:
        return [volume]
    bounds = [(key, str(MOST_LOG_BYTES)) for key in ("SystemMaxUse", "RuntimeMaxUse")]
    journal = {
        "path": f"/etc/systemd/journald@{layout.log_namespace(agent)}.conf",
        "content": unit_text(Journal=[*bounds, ("ForwardToSyslog", "no")]),
    }
    return [
        {"kind": "package", "program": "mke2fs"},
        {**volume, "control": "limits.disk"},
        {"kind": "file", **journal, "control": "limits.disk"},
    ]


def view(agent: str, size: int | None) -> list[MountSpec]:
    if not size:
        return []
    temp: list[MountSpec] = [
        {"kind": "temp", "path": path, "source": f"{layout.data_folder(agent)}/{VOLUME_TEMP}"} for path in TEMP_FOLDERS
    ]
    return [*temp, {"kind": "empty", "path": layout.JOURNAL_SOCKETS}]


def service_settings(agent: str, size: int | None) -> Settings:
    return [("LogNamespace", layout.log_namespace(agent))] if size else []
