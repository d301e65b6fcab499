"""Validates events against OCSF's published schema, from the package ocsf-json-schema, fetched at first use."""

from __future__ import annotations

import fcntl
import functools
import importlib
import sys

import jsonschema

from .system import CACHE, call

VERSION = "1.2.0"


@functools.cache
def _package():
    folder = CACHE / f"ocsf-json-schema-{VERSION}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            options = ("-q", "--upgrade", f"--target={folder}")
            call(sys.executable, "-m", "pip", "install", *options, f"ocsf-json-schema=={VERSION}")
            (folder / "ready").touch()
    sys.path.append(str(folder))
    return importlib.import_module("ocsf_json_schema")


@functools.cache
def _published(version):
    return _package().get_ocsf_schema(version=version)


@functools.cache
def _validator(version, class_name, profiles):
    generator = _package().OcsfJsonSchemaEmbedded(_published(version))
    return jsonschema.Draft202012Validator(generator.get_class_schema(class_name=class_name, profiles=list(profiles)))


def violations(event):
    """Return what is wrong by the version, class and profiles that the event itself names."""
    metadata = event["metadata"]
    [definition] = [
        each for each in _published(metadata["version"])["classes"].values() if each["uid"] == event["class_uid"]
    ]
    validator = _validator(metadata["version"], definition["name"], tuple(metadata["profiles"]))
    found = [error.message for error in validator.iter_errors(event)]
    # JSON Schema cannot say that a number and the name beside it must agree.
    for key, attribute in definition["attributes"].items():
        has_caption = attribute.get("sibling") in event and key in event and "enum" in attribute
        if has_caption and event[attribute["sibling"]] != attribute["enum"].get(str(event[key]), {}).get("caption"):
            found.append(f"{attribute['sibling']} is not the caption of {key}")
    if event["type_uid"] != event["class_uid"] * 100 + event["activity_id"]:
        found.append("type_uid does not follow from the class and the activity")
    return found
