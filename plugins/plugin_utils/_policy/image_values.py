"""Reads `image`, and says which tier takes which kind."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import urlsplit

from ...module_utils._model.paths import overlaps
from ...module_utils._model.policy import PolicySettings
from ...module_utils._model.tiers import TIERS
from . import values
from .keys import UNSET, Section
from .path_values import path
from .presets import Fragment
from .problems import Problems

# Each kind of source, with the keys that go with it.
COMPANIONS = {"folder": (), "file": ("sha256",), "suite": ("packages", "mirror", "revision"), "reference": ()}
SOURCES = {tier.name: tier.image_sources for tier in TIERS.values() if tier.image_sources}
DIGEST = "[0-9a-f]{64}"


def suite(value: object) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9-]*", values.text(value)):
        raise ValueError("is not a suite. Write one such as trixie")
    return str(value)


def package(value: object) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.:=~-]+", values.text(value)):
        raise ValueError("is not a package. Give one name in each item")
    return str(value)


def image_file(value: object) -> str:
    text = values.text(value)
    if text.startswith("/"):
        return path(text)
    if not re.fullmatch(r"https?://[!-~]+", text) or not urlsplit(text).hostname:
        raise ValueError("is neither an absolute path on the host nor an http or https URL. Give one of those")
    _refuse_login(text)
    return text


def _refuse_login(text: str) -> None:
    if re.search(r"://[^/]*@", text):
        raise ValueError("holds a login, which everyone who may see the policy would read. Leave it out")


def sha256(value: object) -> str:
    digest = values.text(value).lower().removeprefix("sha256:")
    if not re.fullmatch(DIGEST, digest):
        raise ValueError("is not a SHA-256 digest. Give the 64 digits that sha256sum prints")
    return digest


def mirror(value: object) -> str:
    text = values.text(value)
    if not re.fullmatch(r"deb [ -~]+|[a-z+]+://[!-~]+", text):
        raise ValueError("is neither a URL nor one line of sources.list. Give one of those")
    _refuse_login(text)
    return text


def image_reference(value: object) -> str:
    text = values.text(value)
    if re.fullmatch(rf"([A-Za-z0-9][A-Za-z0-9_./:-]*@)?sha256:{DIGEST}", text):
        return text
    if re.match(r"https?://", text):
        raise ValueError("is a URL. Write {file: URL, sha256: DIGEST}")
    raise ValueError(
        "has no digest, so it could change unseen. Write NAME@sha256:DIGEST, as `docker images --digests` shows it"
    )


class ImageSection(Section):
    """A layer that names a source replaces the image. Any other adds to it."""

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        is_folder = isinstance(value, str) and value.startswith("/")
        return super().read({"folder": value} if is_folder else value, where, problems)

    def empty(self) -> Any:
        return UNSET

    def merge(self, below: Any, above: Any) -> Any:
        if not below or (above.keys() & COMPANIONS.keys() and above.get("suite", UNSET) != below.get("suite")):
            return above
        return {**below, **{name: self.keys[name].merge(below.get(name, []), item) for name, item in above.items()}}


def check_image(settings: Fragment, own: Fragment, where: str, problems: Problems) -> None:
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


def check_image_folders(agents: dict[str, PolicySettings], problems: Problems) -> None:
    """Refuse an image's folder that any agent could write. `agents` has each one's settings, by its place."""
    present = {where: settings for where, settings in agents.items() if settings["state"] == "present"}
    for where, settings in present.items():
        if not (folder := settings.get("image", {}).get("folder")):
            continue
        for writer, other in present.items():
            for key, paths in (("write", other["files"]["write"]), ("workspaces", other["files"]["workspaces"])):
                if written := next((each for each in paths if overlaps(each, folder)), None):
                    error = f"overlaps {written} in {writer}.files.{key}, so an agent could change it. Move one"
                    problems.add_value(f"{where}.image.folder", folder, error)
