"""The forms `docker` and `podman`: an image in that engine's own store. None that the engine had before is renamed or removed."""

from __future__ import annotations

import glob
import io
import json
import os
import re
import tarfile
from typing import Any

from ...._model.errors import SandboxError
from ...._state.image_record import IMAGES, RECORD, Details
from ...._state.state_file import read_record
from ...._system.commands import complaint, find_program, output, run
from ..privileged.tiers.engines import CLIENTS, LABEL
from .sources import Source, fetch_tarball, run_online
from .unpacking import DAMAGE, unreadable

MANIFEST = "manifest.json"
# Each would give the image the names that it was saved under.
OTHER_INDEXES = ("repositories", "index.json", "oci-layout")


class Engine:
    def __init__(self, name: str) -> None:
        self._name, self._client = name, CLIENTS[name]

    def fill(self, source: Source, folder: str) -> Details:
        if self._name == "docker" and not find_program("dockerd"):
            raise SandboxError(
                "isolation: docker needs Docker Engine, which this host lacks. Install docker.io or docker-ce, which changes the host's firewall, "
                "or use podman, which is installed for you."
            )
        if (done := run(*self._client, "version", check=False)).returncode:
            raise SandboxError(f"{self._name} does not answer. Start it, and deploy again. It said: {complaint(done)}")
        before = output(*self._client, "images", "--all", "--quiet", "--no-trunc")
        found = self._inspect(
            self._pull(source["reference"]) if "reference" in source else self._take_in(source, folder)
        )
        if not found:
            raise SandboxError(f"image: {self._name} has lost the image that it just took. Deploy again.")
        image_id = found["Id"].removeprefix("sha256:")
        if image_id not in before:
            run(*self._client, "tag", image_id, _own_name(image_id))
        variables = dict(line.partition("=")[::2] for line in (found.get("Config") or {}).get("Env") or ())
        return {"id": image_id, "variables": variables}

    def is_whole(self, folder: str, details: Details) -> bool:
        return bool(self._inspect(details["id"]))

    def release(self, details: Details) -> None:
        """Two sources can give one image. Another agent's use of it keeps it, as does a name or container of somebody else's."""
        image_id, name = details["id"], _own_name(details["id"])
        uses = [
            path
            for path in glob.glob(f"{IMAGES}/{self._name}-*/{RECORD}")
            if read_record(path)["details"]["id"] == image_id
        ]
        if len(uses) > 1 or not (found := self._inspect(image_id)):
            return
        if left := output(*self._client, "ps", "--all", "--quiet", f"--filter=label={LABEL}={image_id}").split():
            run(*self._client, "rm", "--force", *left, check=False)
        if name in (names := found.get("RepoTags") or []):
            pulled_as = found.get("RepoDigests") or [] if names == [name] else []
            run(*self._client, "rmi", name, *pulled_as, check=False)

    def _inspect(self, image: str) -> dict[str, Any] | None:
        done = run(*self._client, "image", "inspect", image, check=False) if find_program(self._name) else None
        return json.loads(done.stdout)[0] if done and not done.returncode else None

    def _pull(self, reference: str) -> str:
        """The engine checks the digest."""
        if self._inspect(reference):
            return reference
        if reference.startswith("sha256:"):
            raise SandboxError(
                f"image.reference: {self._name} has no image {reference} on this host. Build it there, or put NAME@ before it."
            )
        if (done := run_online(*self._client, "pull", "--quiet", reference)).returncode:
            raise SandboxError(
                f"image.reference: {reference} could not be pulled. Correct it, or log root in. {self._name} said: {complaint(done)}"
            )
        return reference

    def _take_in(self, source: Source, folder: str) -> str:
        """A saved image, or else a root file system. Returns its id."""
        nameless = f"{folder}/nameless.tar"
        if source.get("empty"):
            tarfile.open(tarball := f"{folder}/empty.tar", "w").close()
        else:
            tarball = fetch_tarball(source, folder)
        if is_saved := copy_without_names(tarball, nameless):
            os.replace(nameless, tarball)
        said = output(*self._client, *(("load", "--quiet", f"--input={tarball}") if is_saved else ("import", tarball)))
        os.unlink(tarball)
        if not (ids := re.findall("[0-9a-f]{64}", said)):
            raise SandboxError(f"image.file: {self._name} made no image of it. It said: {said.strip()[-500:]}")
        return str(ids[-1])


def _own_name(image_id: str) -> str:
    """It marks an image that the engine did not have before."""
    return f"localhost/agent-sandbox:{image_id[:24]}"


def copy_without_names(tarball: str, copy: str) -> bool:
    """Copies what `docker save` wrote, less the names, which could displace the host's own. False for any other tarball."""
    try:
        with tarfile.open(tarball) as archive:
            members = {os.path.normpath(member.name): member for member in archive}
            if MANIFEST not in members or "usr" in members:
                if "oci-layout" in members:
                    raise SandboxError(
                        "image.file is an OCI archive without manifest.json. Save it with --format docker-archive."
                    )
                return False
            images = json.load(archive.extractfile(members[MANIFEST]) or io.BytesIO())
            if not isinstance(images, list) or len(images) != 1 or not isinstance(images[0], dict):
                raise SandboxError("image.file does not hold exactly one image. Save the one that the agent needs.")
            manifest, entry = json.dumps([{**images[0], "RepoTags": None}]).encode(), tarfile.TarInfo(MANIFEST)
            entry.size = len(manifest)
            with tarfile.open(copy, "w") as target:
                target.addfile(entry, io.BytesIO(manifest))
                for member in (member for path, member in members.items() if path not in (MANIFEST, *OTHER_INDEXES)):
                    target.addfile(member, archive.extractfile(member) if member.isreg() else None)
    except (*DAMAGE, ValueError, KeyError) as error:
        raise unreadable(error) from None
    return True
