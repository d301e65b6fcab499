"""Programs that Debian lacks, from conda-forge."""

from __future__ import annotations

import fcntl
import shutil
import sys

from .system import CACHE, LabError, call, say


def conda_prefix(package, *options):
    """The folder that holds `package`, which is installed at first use."""
    prefix = CACHE / "conda" / "-".join((package, *options)).replace("=", "-").replace("--", "")
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "ready").exists():
            if not shutil.which("micromamba"):
                raise LabError(f"{package} comes from conda-forge. Install micromamba, and run this again.")
            say(f"Installing {package} from conda-forge.")
            shutil.rmtree(prefix, ignore_errors=True)
            call(
                "micromamba",
                "create",
                "--yes",
                "--quiet",
                f"--prefix={prefix}",
                "--channel=conda-forge",
                *options,
                package,
            )
            (prefix / "ready").touch()
    return prefix


def find_program(package, name):
    return shutil.which(name) or conda_prefix(package) / "bin" / name


if __name__ == "__main__":
    try:
        print(find_program(*sys.argv[1:]))
    except LabError as error:
        sys.exit(str(error))
