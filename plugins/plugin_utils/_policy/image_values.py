"""Reads `image`, and says which tier takes which kind."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ...module_utils._model.paths import is_within
from . import values
from .keys import UNSET, Section, Several, Single
from .problems import Problems

# Each kind of source, with the keys that go with it.
COMPANIONS = {"folder": (), "file": ("sha256",), "suite": ("packages", "mirror", "revision"), "reference": ()}
SOURCES = {
    "chroot": ("folder", "file", "suite"),
    "nspawn": ("folder", "file", "suite"),
    "docker": ("reference", "file", "suite"),
    "podman": ("reference", "file", "suite"),
    "vm": ("file", "suite"),
}
DIGEST = "[0-9a-f]{64}"


def _matching(pattern: str, fault: str) -> values.Parser:
    def parse(value: object) -> str:
        if not re.fullmatch(pattern, values.text(value)):
            raise ValueError(fault)
        return str(value)

    return parse


def _file(value: object) -> str:
    text = values.text(value)
    if text.startswith("/"):
        return values.path(text)
    if not re.fullmatch(r"https?://[!-~]+", text) or not urlsplit(text).hostname:
        raise ValueError("is neither an absolute path on the host nor an http or https URL. Give one of those")
    _refuse_login(text)
    return text


def _refuse_login(text: str) -> None:
    if re.search(r"://[^/]*@", text):
        raise ValueError("holds a login, which everyone who may see the policy would read. Leave it out")


def _sha256(value: object) -> str:
    digest = values.text(value).lower().removeprefix("sha256:")
    if not re.fullmatch(DIGEST, digest):
        raise ValueError("is not a SHA-256 digest. Give the 64 digits that sha256sum prints")
    return digest


def _mirror(value: object) -> str:
    text = values.text(value)
    if not re.fullmatch(r"deb [ -~]+|[a-z+]+://[!-~]+", text):
        raise ValueError("is neither a URL nor one line of sources.list. Give one of those")
    _refuse_login(text)
    return text


def _reference(value: object) -> str:
    text = values.text(value)
    if re.fullmatch(rf"([A-Za-z0-9][A-Za-z0-9_./:-]*@)?sha256:{DIGEST}", text):
        return text
    if re.match(r"https?://", text):
        raise ValueError("is a URL. Write {file: URL, sha256: DIGEST}")
    raise ValueError(
        "has no digest, so it could change unseen. Write NAME@sha256:DIGEST, as `docker images --digests` shows it"
    )


@dataclass(frozen=True)
class ImageKey(Section):
    """A layer that names a source replaces the image. Any other adds to it."""

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        return super().read(
            {"folder": value} if isinstance(value, str) and value.startswith("/") else value, where, problems
        )

    def empty(self) -> Any:
        return UNSET

    def merge(self, below: Any, above: Any) -> Any:
        if not below or (above.keys() & COMPANIONS.keys() and above.get("suite", UNSET) != below.get("suite")):
            return above
        return {**below, **{name: self.keys[name].merge(below.get(name, []), item) for name, item in above.items()}}


IMAGE = ImageKey(
    "",
    {
        "folder": Single(
            "A root file system on the host, used where it is. `image: /PATH` is short for it.", values.path
        ),
        "file": Single("A tarball or a saved container image: a path on the host, or a URL.", _file),
        "sha256": Single("The digest that `file` must have.", _sha256),
        "suite": Single(
            "A Debian suite to build on the host.",
            _matching(r"[a-z][a-z0-9-]*", "is not a suite. Write one such as trixie"),
        ),
        "packages": Several(
            "Packages to add to `suite`.",
            _matching(r"[a-z0-9][a-z0-9+.:=~-]+", "is not a package. Give one name in each item"),
        ),
        "mirror": Single("Where `suite` comes from: a URL, or a line of `sources.list`. By default, Debian.", _mirror),
        "revision": Single("Any text. A new one builds `suite` again, with its updates.", values.filled_text),
        "reference": Single(
            "`NAME@sha256:DIGEST`, or a local image's id. `image: NAME@...` is short for it.", _reference
        ),
    },
    short="reference",
)


def check_image(settings: dict[str, Any], own: dict[str, Any], where: str, problems: Problems) -> None:
    """Also drops an image that a tier without one has inherited."""
    tier, image = settings["isolation"], settings.get("image", {})
    if tier not in SOURCES:
        if own.get("image"):
            problems.add(
                f"{where}.image", f"isolation: {tier} has no image. Remove it, or choose one of {', '.join(SOURCES)}"
            )
        settings.pop("image", None)
        return
    named, choices = [kind for kind in COMPANIONS if kind in image], ", ".join(SOURCES[tier])
    if len(named) != 1 or named[0] not in SOURCES[tier]:
        problems.add(
            f"{where}.image",
            f"isolation: {tier} needs exactly one of {choices}, and this has {' and '.join(named) or 'none'}. Give one",
        )
        return
    for key in sorted(image.keys() - {named[0], *COMPANIONS[named[0]]}):
        problems.add(f"{where}.image.{key}", f"this does not go with {named[0]}. Remove it")
    if "file" in image and "sha256" not in image:
        problems.add_value(
            f"{where}.image.file",
            image["file"],
            "has no digest to be checked against. Add sha256, as sha256sum prints it",
        )


def check_image_folders(agents: dict[str, dict[str, Any]], problems: Problems) -> None:
    """`agents` has each one's settings, by its key. None may be able to change any agent's programs."""
    present = {where: settings for where, settings in agents.items() if settings["state"] == "present"}
    folders = {
        where: folder for where, settings in present.items() if (folder := settings.get("image", {}).get("folder"))
    }
    for (where, folder), (writer, settings), key in itertools.product(
        folders.items(), present.items(), ("write", "workspaces")
    ):
        if path := next(
            (path for path in settings["files"][key] if is_within(path, folder) or is_within(folder, path)), None
        ):
            problems.add_value(
                f"{where}.image.folder",
                folder,
                f"overlaps {path} in {writer}.files.{key}, so an agent could change it. Move one",
            )
