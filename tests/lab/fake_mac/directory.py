"""dscl and dseditgroup. A record with an id also appears in /etc/passwd or /etc/group."""

from __future__ import annotations

import os
import plistlib

from .state import LASTING, publish, stored

ATTRIBUTES = {
    "AuthenticationAuthority", "GeneratedUID", "GroupMembers", "GroupMembership", "IsHidden", "NFSHomeDirectory",
    "Password", "PrimaryGroupID", "RealName", "RecordName", "UniqueID", "UserShell",
}  # fmt: skip
NOT_FOUND = "<dscl_cmd> DS Error: -14136 (eDSRecordNotFound)"


def _lines(records, folder):
    for path, record in records.items():
        first = {key: values[0] for key, values in record.items() if values}
        if folder == "/Users/" and path.startswith(folder) and "UniqueID" in first:
            fields = (
                first.get(key, "")
                for key in ("UniqueID", "PrimaryGroupID", "RealName", "NFSHomeDirectory", "UserShell")
            )
            yield ":".join([first["RecordName"], "*", *fields])
        elif folder == "/Groups/" and path.startswith(folder) and "PrimaryGroupID" in first:
            yield ":".join(
                [first["RecordName"], "*", first["PrimaryGroupID"], ",".join(record.get("GroupMembership", []))]
            )


def _show(records):
    for path, folder in (("/etc/passwd", "/Users/"), ("/etc/group", "/Groups/")):
        with open(path) as old, open(f"{path}.new", "w") as new:
            new.writelines(
                [
                    *(line for line in old if line.split(":")[1] != "*"),
                    *(f"{line}\n" for line in _lines(records, folder)),
                ]
            )
        os.chmod(f"{path}.new", 0o644)
        os.rename(f"{path}.new", path)
    answers = {path.replace("/", "_"): _typed(record) for path, record in records.items()}
    answers["groups"] = [answer for name, answer in answers.items() if name.startswith("_Groups_")]
    publish(f"{LASTING}/records", {name: plistlib.dumps(answer).decode() for name, answer in answers.items()})


def _records():
    return stored(f"{LASTING}/directory.json", {"/Groups/wheel": {"RecordName": ["wheel"]}})


def _typed(record):
    return {
        f"dsAttrType{'Native' if key == 'IsHidden' else 'Standard'}:{key}": values for key, values in record.items()
    }


def dscl(node, verb, path, *rest):
    if node != "." or verb not in ("-create", "-delete") or set(rest[:1]) - ATTRIBUTES:
        return f"dscl: not understood: {verb} {path} {rest}"
    with _records() as records:
        if verb == "-create":
            records.setdefault(path, {"RecordName": [os.path.basename(path)], "GeneratedUID": [os.urandom(16).hex()]})[
                rest[0]
            ] = rest[1:]
        elif path not in records:
            return NOT_FOUND
        else:
            del (records[path] if rest else records)[rest[0] if rest else path]
        _show(records)
    return 0


def dseditgroup(*argv):
    *options, group = argv
    given = dict(zip(options[::2], options[1::2]))
    if (given["-o"], given["-t"]) != ("edit", "user"):
        return f"dseditgroup: not understood: {argv}"
    with _records() as records:
        members = records[f"/Groups/{group}"].setdefault("GroupMembership", [])
        members.append(given["-a"]) if "-a" in given else members.remove(given["-d"])
        _show(records)
    return 0
