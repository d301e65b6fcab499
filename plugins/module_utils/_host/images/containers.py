"""The forms `docker` and `podman`: an image in that engine's own store. Nothing that the engine had before is renamed or removed."""

from __future__ import annotations

import io
import json
import os
import tarfile

from ..._engine.commands import complaint, find_program, output, run
from ..._engine.errors import SandboxError
from ..tiers.engines import CLIENTS, LABEL
from .record import Details, folder_of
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
        if "reference" in source:
            name, is_ours = source["reference"], self._pull(source["reference"])
        else:
            name, is_ours = f"localhost/agent-sandbox:{os.path.basename(folder_of({'form': self._name, 'source': source}))}", True
            self._take_in(source, folder, name)
        settings = json.loads(output(*self._client, "image", "inspect", name))[0].get("Config") or {}
        return {"name": name, "is_ours": is_ours, "variables": dict(line.partition("=")[::2] for line in settings.get("Env") or ())}

    def is_whole(self, folder: str, details: Details) -> bool:
        return self._has(details["name"])

    def release(self, details: Details) -> None:
        """Somebody else's container, or another name, keeps the image."""
        if details["is_ours"] and self._has(name := details["name"]):
            if left := output(*self._client, "ps", "--all", "--quiet", f"--filter=label={LABEL}={name}").split():
                run(*self._client, "rm", "--force", *left, check=False)
            run(*self._client, "rmi", name, check=False)

    def _has(self, name: str) -> bool:
        return bool(find_program(self._name)) and not run(*self._client, "image", "inspect", name, check=False).returncode

    def _pull(self, reference: str) -> bool:
        """Whether it had to. The engine checks the digest."""
        if self._has(reference):
            return False
        if reference.startswith("sha256:"):
            raise SandboxError(f"image.reference: {self._name} has no image {reference} on this host. Build it there, or put NAME@ before it.")
        if (done := run_online(*self._client, "pull", "--quiet", reference)).returncode:
            raise SandboxError(f"image.reference: {reference} could not be pulled. Correct it, or log root in. {self._name} said: {complaint(done)}")
        return True

    def _take_in(self, source: Source, folder: str, name: str) -> None:
        """A saved image, or else a root file system."""
        renamed = f"{folder}/renamed.tar"
        if source.get("empty"):
            tarfile.open(tarball := f"{folder}/empty.tar", "w").close()
        else:
            tarball = fetch_tarball(source, folder)
        if rename_saved(tarball, renamed, name):
            os.replace(renamed, tarball)
            run(*self._client, "load", "--quiet", f"--input={tarball}")
        else:
            run(*self._client, "import", tarball, name)
        os.unlink(tarball)


def rename_saved(tarball: str, copy: str, name: str) -> bool:
    """Copies what `docker save` wrote, with `name` for the image's only name. False for any other tarball."""
    try:
        with tarfile.open(tarball) as archive:
            members = {os.path.normpath(member.name): member for member in archive}
            if MANIFEST not in members or "usr" in members:
                if "oci-layout" in members:
                    raise SandboxError("image.file is an OCI archive without manifest.json. Save it with --format docker-archive.")
                return False
            images = json.load(archive.extractfile(members[MANIFEST]) or io.BytesIO())
            if not isinstance(images, list) or len(images) != 1 or not isinstance(images[0], dict):
                raise SandboxError("image.file does not hold exactly one image. Save the one that the agent needs.")
            manifest, entry = json.dumps([{**images[0], "RepoTags": [name]}]).encode(), tarfile.TarInfo(MANIFEST)
            entry.size = len(manifest)
            with tarfile.open(copy, "w") as target:
                target.addfile(entry, io.BytesIO(manifest))
                for member in (member for path, member in members.items() if path not in (MANIFEST, *OTHER_INDEXES)):
                    target.addfile(member, archive.extractfile(member) if member.isreg() else None)
    except (*DAMAGE, ValueError, KeyError) as error:
        raise unreadable(error) from None
    return True
