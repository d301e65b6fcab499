"""Finds presets by name: in `sandbox_presets`, then in the user's folder, then among the shipped ones."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from .documents import parse_document, plain_value
from .problems import Problems, suggest
from .templating import LEFT_OUT

# One layer of a policy, or several merged: any of its keys, validated, and still with their secrets.
Fragment = dict[str, Any]

SHIPPED = Path(__file__).with_name("shipped_presets")
DEFAULT_FOLDER = "sandbox_presets"


def own_folder(root: str, variables: dict[str, Any], problems: Problems) -> str:
    chosen = variables.get("sandbox_presets_dir")
    folder = os.path.join(root, os.path.expanduser(chosen if isinstance(chosen, str) else DEFAULT_FOLDER))
    if chosen is not None and not (isinstance(chosen, str) and os.path.isdir(folder)):
        error = f"is not a folder on the controller. Give one, absolute or relative to {root}"
        problems.add_value("sandbox_presets_dir", chosen, error)
    return os.path.realpath(folder)


class Presets:
    def __init__(
        self, inline: dict[str, Any], folder: str | None, read: Callable[[object, str], Fragment], problems: Problems
    ) -> None:
        self._read, self._problems = read, problems
        # Each name's definitions, the uppermost first. A file is read only if an agent uses it.
        self._definitions: dict[str, list[Fragment | Path]] = {
            name: [read(value, f"sandbox_presets.{name}")] for name, value in inline.items()
        }
        for place in [Path(folder), SHIPPED] if folder else [SHIPPED]:
            for path in sorted([*place.glob("*.yml"), *place.glob("*.yaml")]):
                definitions = self._definitions.setdefault(path.stem, [])
                if path.suffix == ".yml" and path.with_suffix(".yaml") in definitions:
                    problems.add(str(path), f"this preset is also defined by {path.stem}.yaml. Keep one of the two")
                definitions.append(path)

    def layers(self, names: Iterable[str], where: str) -> list[Fragment]:
        """Return each preset once, after those that it lists."""
        seen: set[tuple[str, int]] = set()

        def expand(name: str, chain: list[str]) -> Iterator[Fragment]:
            # Within a preset, its own name means the definition that it covers.
            depth, definitions = chain.count(name), self._definitions.get(name, [])
            key = f"{where}.presets" + "".join(f", in {outer}" for outer in chain[-1:])
            if depth and (chain[-1] != name or depth >= len(definitions)):
                error = "leads back to itself, and extends no preset of that name. Remove it from the list"
                self._problems.add_value(key, name, error)
            elif not definitions:
                error = f"is not a preset, of yours or a shipped one. {suggest(name, sorted(self._definitions))}"
                self._problems.add_value(key, name, error)
            elif (name, depth) not in seen:
                seen.add((name, depth))
                if isinstance(fragment := definitions[depth], Path):
                    fragment = definitions[depth] = self._read_file(fragment)
                for inner in fragment.get("presets", []):
                    yield from expand(inner, [*chain, name])
                yield fragment

        return [layer for name in names for layer in expand(name, [])]

    def _read_file(self, path: Path) -> Fragment:
        try:
            value = plain_value(parse_document(path.read_bytes()), str(path), None, self._problems)
            return {} if value is LEFT_OUT else self._read(value, str(path))
        except OSError as error:
            self._problems.add(str(path), f"cannot read this preset file: {error.strerror}")
        except ValueError as error:
            self._problems.add(str(path), f"it {error}. Fix it; templates and vault values belong in sandbox_presets")
        return {}
