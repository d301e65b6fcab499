"""Windows paths as users type them. Each file gets one spelling, apart from case, so that paths can be compared."""

from __future__ import annotations

import re

DEVICE_NAME = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)")


def name_error(name: str) -> str | None:
    """Return why Windows would refuse this part of a path, or take it for something else."""
    if found := re.search(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]', name):
        return f"holds {found[0]!r}, which Windows allows in no name. Rename it"
    if name == "..":
        return "holds '..', which means something else behind a link. Write the path out"
    if name.endswith((".", " ")):
        return "has a name that ends in a dot or a space, which Windows drops. Rename it"
    return f"has the name {name!r}, which is a device on Windows. Rename it" if DEVICE_NAME.match(name) else None


def clean_windows_path(text: str) -> str:
    """Return the normal form of a local, absolute path. For any other, raise ValueError with the remedy."""
    if text.startswith("\\\\"):
        raise ValueError(
            "is a network or device path, which a local account cannot be granted. Use a folder on a local drive"
        )
    if not re.match(r"[A-Za-z]:[\\/]", text):
        raise ValueError("is not an absolute path. Start it like C:\\")
    names = [name for name in re.split(r"[\\/]", text[3:]) if name not in ("", ".")]
    if error := next(filter(None, map(name_error, names)), None):
        raise ValueError(error)
    if re.search(r"%\w+%", text):
        raise ValueError("holds a variable, which is not expanded. Write the path out")
    return f"{text[0].upper()}:\\" + "\\".join(names)
