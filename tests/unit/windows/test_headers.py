"""The ctypes and C# declarations, against mingw-w64's Windows headers as its x64 compiler reads them."""

from __future__ import annotations

import ctypes
import re
import subprocess

from ansible_collections.aiagent.sandbox.plugins.module_utils._model.windows import sddl
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.windows import api

from .powershell import UTILS, powershell

HEADERS = ("winsock2", "windows", "aclapi", "sddl", "userenv", "psapi", "ntsecapi", "lm", "fwpmu")
PRELUDE = "#define _WIN32_WINNT 0x0A00\n#define NTDDI_VERSION 0x0A000006\n#define PSAPI_VERSION 2\n" + "".join(
    f"#include <{name}.h>\n" for name in HEADERS
)
# Our own names, and what these headers lack.
NOT_THERE = {"INVALID_HANDLE", "LONGEST_PATH", "PROC_THREAD_ATTRIBUTE_JOB_LIST", "STATUS_OBJECT_NAME_NOT_FOUND"}
C_SHARP = "".join(file.read_text() for file in UTILS.glob("*.cs"))
LAYOUTS = f"""
Add-Type -Path (Get-Item {UTILS}/*.cs)
foreach ($type in [AgentSandbox.Filters].GetNestedTypes() + [AgentSandbox.Rights].GetNestedTypes()) {{
    "sizeof($($type.Name)) == $([Runtime.InteropServices.Marshal]::SizeOf([Activator]::CreateInstance($type)))"
    foreach ($field in $type.GetFields().Name -notlike '_*') {{
        "offsetof($($type.Name), $field) == $([Runtime.InteropServices.Marshal]::OffsetOf($type, $field))"
    }}
}}"""


def compile_c(text, *options):
    return subprocess.run(
        ["x86_64-w64-mingw32-gcc", *options, "-xc", "-"],
        input=PRELUDE + text,
        capture_output=True,
        text=True,
        check=False,
    )


def false_claims(claims):
    output = compile_c("".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims), "-fsyntax-only").stderr
    return re.findall(r"error: (.*)", output)


def test_constants_and_layouts():
    claims = [
        f"(DWORD)({name}) == {value}u"
        for name, value in vars(api).items()
        if isinstance(value, int) and name not in NOT_THERE
    ]
    for name, kind in vars(api).items():
        if isinstance(kind, type) and issubclass(kind, ctypes.Structure):
            claims += [f"sizeof({name}) == {ctypes.sizeof(kind)}"]
            for field, member in kind._fields_:
                claims += [
                    f"offsetof({name}, {field}) == {getattr(kind, field).offset}",
                    f"sizeof((({name}*)0)->{field}) == {ctypes.sizeof(member)}",
                ]
    declared = " ".join(re.findall(r"const uint (.*);", C_SHARP))
    claims += [
        f"(DWORD)({name}) == {value}u"
        for name, value in re.findall(r"\b([A-Z0-9_]+) = (\w+)", declared)
        if name not in NOT_THERE
    ]
    claims += powershell(LAYOUTS, None)
    writes = "FILE_WRITE_DATA | FILE_APPEND_DATA | FILE_WRITE_EA | FILE_WRITE_ATTRIBUTES"
    changes = f"{writes} | FILE_DELETE_CHILD | DELETE | WRITE_DAC | WRITE_OWNER"
    masks = {
        sddl.FULL: "FILE_ALL_ACCESS",
        sddl.READ: "FILE_GENERIC_READ | FILE_GENERIC_EXECUTE",
        sddl.MODIFY: "FILE_GENERIC_READ | FILE_GENERIC_EXECUTE | FILE_GENERIC_WRITE | DELETE",
        sddl.PASS: "SYNCHRONIZE | FILE_TRAVERSE | FILE_READ_ATTRIBUTES",
        sddl.ANY_CHANGE: changes,
        sddl.ANY_USE: f"{changes} | FILE_READ_DATA | FILE_READ_EA | FILE_EXECUTE",
    }
    claims += [f"({text}) == {mask}" for mask, text in masks.items()]
    assert len(claims) > 250
    assert false_claims([*claims, "sizeof(FWPM_FILTER0) == 192"]) == [
        'static assertion failed: "sizeof(FWPM_FILTER0) == 192"'
    ]


def test_prototypes(tmp_path):
    assert not compile_c("", "-fsyntax-only", "-aux-info", tmp_path / "found").stderr
    found = dict(re.findall(r"(\w+) \(([^()]*)\);", (tmp_path / "found").read_text()))
    sizes = {
        name: [ctypes.sizeof(api.ARGUMENTS[letter]) for letter in letters]
        for name, (_library, _result, letters) in api.PROTOTYPES.items()
    }
    imports = re.findall(r"static extern \w+ (\w+)\(([^)]*)\);", C_SHARP)
    assert len(imports) == C_SHARP.count("[DllImport(")
    for name, arguments in imports:
        sizes[name] = [{"uint": 4, "byte": 1}.get(argument.split()[0], 8) for argument in arguments.split(",")]
    claims = []
    for name, expected in sizes.items():
        kinds = [kind for kind in found[name].split(", ") if kind != "void"]
        assert len(kinds) == len(expected), name
        claims += [f"sizeof({kind}) == {size} /* {name} */" for kind, size in zip(kinds, expected)]
    assert false_claims(claims) == []
