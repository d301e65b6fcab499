"""What was recorded about an image when it was built. The record lies in the image's folder."""

from __future__ import annotations

from typing import TypedDict

from .._model.errors import SandboxError
from .state_file import read_record

RECORD = "image.json"


class ImageDetails(TypedDict, total=False):
    id: str  # Of an engine's image.
    variables: dict[str, str]  # Those that an engine's image sets.
    kernel: str  # The version of a disk's kernel.
    recipe: str  # The digest of how a disk's RAM disk was made.


def details_of(folder: str) -> ImageDetails:
    if not (record := read_record(f"{folder}/{RECORD}")):
        raise SandboxError("its image is gone from this host. Deploy again.")
    details: ImageDetails = record["details"]
    return details
