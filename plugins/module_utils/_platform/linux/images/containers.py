"""Images in Docker's or Podman's own store. No image that the engine had before is ever renamed or removed."""

from __future__ import annotations

import glob
import io
import json
import os
import re
import tarfile
from typing import Any

from ...._model.errors import SandboxError
from ...._model.linux.images import IMAGES
from ...._model.policy import ImageSource
from ...._model.tiers import Tier
from ...._state.image_record import RECORD, ImageDetails
from ...._state.state_file import read_record
from ...._system.commands import error_output, find_program, output, run
from ..online import run_online
from ..privileged.tiers.container import LABEL
from .sources import fetch_tarball
from .unpacking import TAR_ERRORS, unreadable

MANIFEST = "manifest.json"
# Each of these would give the image the names that it was saved under.
OTHER_INDEXES = ("repositories", "index.json", "oci-layout")


class EngineStore:
    def __init__(self, tier: Tier) -> None:
        self._name, self._format, self._client = tier.name, tier.image_format, tier.client

    def build(self, source: ImageSource, folder: str) -> ImageDetails:
        if self._name == "docker" and not find_program("dockerd"):
            raise SandboxError(
                "isolation: docker needs Docker Engine, which this host lacks. Install docker.io or docker-ce, "
                "which changes the host's firewall, or use podman, which is installed for you."
            )
        if (done := run(*self._client, "version", check=False)).returncode:
            raise SandboxError(
                f"{self._name} does not answer. Start it, and deploy again. It said: {error_output(done)}"
            )
        ids_before = output(*self._client, "images", "--all", "--quiet", "--no-trunc")
        image = self._pull(source["reference"]) if "reference" in source else self._load(source, folder)
        if not (found := self._inspect(image)):
            raise SandboxError(f"image: {self._name} no longer has the image that it just loaded. Deploy again.")
        image_id = found["Id"].removeprefix("sha256:")
        if image_id not in ids_before:
            run(*self._client, "tag", image_id, _our_tag(image_id))
        variables = dict(line.partition("=")[::2] for line in (found.get("Config") or {}).get("Env") or ())
        return {"id": image_id, "variables": variables}

    def is_intact(self, folder: str, details: ImageDetails) -> bool:
        return bool(self._inspect(details["id"]))

    def release(self, details: ImageDetails) -> None:
        """Remove the image, unless another source gave the same one, or somebody else's tag or container keeps it."""
        image_id, tag = details["id"], _our_tag(details["id"])
        ids = [read_record(path)["details"]["id"] for path in glob.glob(f"{IMAGES}/{self._format}-*/{RECORD}")]
        if ids.count(image_id) > 1 or not (found := self._inspect(image_id)):
            return
        if containers := output(*self._client, "ps", "--all", "--quiet", f"--filter=label={LABEL}={image_id}").split():
            run(*self._client, "rm", "--force", *containers, check=False)
        if tag in (tags := found.get("RepoTags") or []):
            pulled_as = (found.get("RepoDigests") or []) if tags == [tag] else []
            run(*self._client, "rmi", tag, *pulled_as, check=False)

    def _inspect(self, image: str) -> dict[str, Any] | None:
        done = run(*self._client, "image", "inspect", image, check=False) if find_program(self._client[0]) else None
        return json.loads(done.stdout)[0] if done and not done.returncode else None

    def _pull(self, reference: str) -> str:
        """Pull the image unless the engine has it. The engine checks the digest."""
        if self._inspect(reference):
            return reference
        if reference.startswith("sha256:"):
            raise SandboxError(
                f"image.reference: {self._name} has no image {reference} on this host. "
                "Build it there, or put NAME@ before it."
            )
        if (done := run_online(*self._client, "pull", "--quiet", reference)).returncode:
            raise SandboxError(
                f"image.reference: {reference} could not be pulled. Correct it, or log root in to its registry. "
                f"{self._name} said: {error_output(done)}"
            )
        return reference

    def _load(self, source: ImageSource, folder: str) -> str:
        """Load a saved image, or import a root file system, and return its id."""
        if source.get("empty"):
            tarfile.open(tarball := f"{folder}/empty.tar", "w").close()
        else:
            tarball = fetch_tarball(source, folder)
        if copy_without_names(tarball, nameless := f"{folder}/nameless.tar"):
            os.replace(nameless, tarball)
            printed = output(*self._client, "load", "--quiet", f"--input={tarball}")
        else:
            printed = output(*self._client, "import", tarball)
        os.unlink(tarball)
        if not (ids := re.findall("[0-9a-f]{64}", printed)):
            raise SandboxError(f"image.file: {self._name} made no image of it. It said: {printed.strip()[-500:]}")
        return str(ids[-1])


def _our_tag(image_id: str) -> str:
    """Return the tag that marks an image which the engine did not have before."""
    return f"localhost/agent-sandbox:{image_id[:24]}"


def copy_without_names(tarball: str, copy: str) -> bool:
    """Copy what `docker save` wrote, less its tags, which could displace the host's. Return False for any other tar."""
    try:
        with tarfile.open(tarball) as archive:
            members = {os.path.normpath(member.name): member for member in archive}
            is_saved_image = MANIFEST in members and "usr" not in members
            if not is_saved_image and "oci-layout" in members:
                raise SandboxError(
                    "image.file is an OCI archive without manifest.json. Save it with --format docker-archive."
                )
            if not is_saved_image:
                return False
            images = json.load(archive.extractfile(members[MANIFEST]) or io.BytesIO())
            if not isinstance(images, list) or len(images) != 1 or not isinstance(images[0], dict):
                raise SandboxError("image.file does not hold exactly one image. Save the one that the agent needs.")
            manifest, entry = json.dumps([{**images[0], "RepoTags": None}]).encode(), tarfile.TarInfo(MANIFEST)
            entry.size = len(manifest)
            with tarfile.open(copy, "w") as target:
                target.addfile(entry, io.BytesIO(manifest))
                for path, member in members.items():
                    if path not in (MANIFEST, *OTHER_INDEXES):
                        target.addfile(member, archive.extractfile(member) if member.isreg() else None)
    except (*TAR_ERRORS, ValueError, KeyError) as error:
        raise unreadable(error) from None
    return True
