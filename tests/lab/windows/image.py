"""A lab host that stands in for Windows: Wine, with the Windows builds of Python and PowerShell."""

from __future__ import annotations

import shutil
from dataclasses import dataclass

from ..conda import conda_prefix
from ..images import Image
from ..system import call

WINE = Image("wine", "trixie", ("wine", "wine64"))
# The one module that Python reads from a file at every start, whatever its options.
LOAD_FAKES = """
def _load_fakes(event, _arguments):
    if event.startswith("cpython.run_"):
        sys.path.append("Z:/opt/fakes")
        import fake_windows

sys.addaudithook(_load_fakes)
"""


@dataclass(frozen=True)
class WindowsImage(Image):
    python: str = "python=3.12"
    powershell: str = "powershell=7.5"
    # Ansible compiles its C# with debug symbols, and PowerShell's package lacks the library that writes them.
    dotnet: str = "dotnet-runtime=9"
    finish: str = (
        "mount -t proc proc /proc; export WINEPREFIX=/opt/wine WINEDEBUG=-all; wineboot --init; wineserver --wait"
    )
    hook: str = LOAD_FAKES

    def fill(self, root):
        python, powershell, dotnet = (
            conda_prefix(package, "--platform=win-64") for package in (self.python, self.powershell, self.dotnet)
        )
        call("cp", "-al", WINE.ensure() / "root", root)
        call("unshare", "--net", "--mount", "--pid", "--fork", "chroot", root, "sh", "-euc", self.finish)
        drive, own_python = root / "opt/wine/drive_c", root / "opt/python"

        # Laid out as python.org's embeddable zip is, with its libraries beside it.
        folders = ("test", "idlelib", "tkinter", "ensurepip", "site-packages")
        needless = shutil.ignore_patterns(*folders, "*.pdb", "api-ms-*", "ucrtbase.dll", "t[ck]*.dll")
        for folder in ("DLLs", "Lib"):
            shutil.copytree(python / folder, own_python / folder, ignore=needless)
        files = [
            *python.glob("python*.dll"),
            *python.glob("vcruntime*.dll"),
            *python.glob("Library/bin/*.dll"),
            python / "python.exe",
        ]
        for file in files:
            if not needless("", [file.name]):
                shutil.copy(file, own_python)
        shutil.copytree(own_python, drive / "Program Files/Python312")
        with open(drive / "Program Files/Python312/Lib/encodings/__init__.py", "a") as file:
            file.write(self.hook)

        own_powershell = drive / "windows/system32/WindowsPowerShell/v1.0"
        shutil.rmtree(own_powershell)
        shutil.copytree(powershell / "powershell", own_powershell)
        shutil.copy(own_powershell / "pwsh.exe", own_powershell / "powershell.exe")
        shutil.copy(next(dotnet.rglob("Microsoft.DiaSymReader.Native.amd64.dll")), own_powershell)
        (own_powershell / "Modules/FakeWindows").symlink_to("/opt/fakes/Modules/FakeWindows")


WINDOWS = WindowsImage("windows", "trixie")
