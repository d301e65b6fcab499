"""An example agent that surveys the host's packages and writes a report. It needs no model and no network."""

from __future__ import annotations

import os
from email.parser import HeaderParser
from pathlib import Path

PACKAGE_DATABASE = Path("/var/lib/dpkg/status")


def installed_packages() -> list[tuple[int, str]]:
    """Return each installed package's size in KiB and its name, largest first."""
    records = map(HeaderParser().parsestr, PACKAGE_DATABASE.read_text(encoding="utf-8", errors="replace").split("\n\n"))
    installed = [record for record in records if record.get("Status", "").endswith(" installed")]
    return sorted(((int(record.get("Installed-Size", 0)), record["Package"]) for record in installed), reverse=True)


def main() -> None:
    packages = installed_packages()
    report = Path(os.environ["SANDBOX_DATA"], "packages.txt")
    report.write_text("".join(f"{size:>9} KiB  {name}\n" for size, name in packages), encoding="utf-8")
    total = sum(size for size, _name in packages) // 1024
    print(f"Surveyed {len(packages)} packages, {total} MiB in all. The largest is {packages[0][1]}. Wrote {report}.")


if __name__ == "__main__":
    main()
