"""Gets what an image is made from: a file that matches its digest, or a Debian suite."""

from __future__ import annotations

import hashlib
import http.client
import os
import stat
import urllib.request
from typing import IO

from ...._model.errors import SandboxError
from ...._model.policy import ImageSource
from ...._system.commands import error_output
from ..online import run_online

CHUNK = 1 << 20
TIMEOUT_SECONDS = 60
# The packages' scripts run from the new tree, which may lie on a /var with noexec.
WITHOUT_NOEXEC = 'mount --bind "$0" "$0"; mount -o remount,bind,exec "$0"; exec "$@"'


def fetch(source: ImageSource, path: str) -> None:
    """Copy or download `file` to `path`. Only the copy is used, so that nothing can change it after its check."""
    digest = hashlib.sha256()
    try:
        with _open(source["file"]) as original, open(path, "xb") as copy:
            while chunk := original.read(CHUNK):
                digest.update(chunk)
                copy.write(chunk)
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "strerror", None) or error
        raise SandboxError(
            f"image.file: {source['file']} cannot be fetched on this host: {cause}. Correct it, or put it there first."
        ) from None
    if digest.hexdigest() != source["sha256"]:
        raise SandboxError(
            f"image.sha256: {source['file']} has the digest {digest.hexdigest()}, not {source['sha256']}. "
            "Find out why before you change the policy."
        )


def _open(file: str) -> IO[bytes]:
    if not file.startswith("/"):
        # Ansible's own open_url is not part of the agent-sandbox program.
        response: IO[bytes] = urllib.request.build_opener().open(file, timeout=TIMEOUT_SECONDS)
        return response
    stream = os.fdopen(os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb")
    if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
        stream.close()
        raise OSError("it is not a plain file")
    return stream


def bootstrap(source: ImageSource, target: str, extra_packages: tuple[str, ...] = (), *options: str) -> None:
    """Build `suite` as `target`: a tarball if its name ends in .tar, else a folder."""
    packages = ",".join([*source.get("packages", ()), *extra_packages])
    # In a mount namespace of its own, so that a build that is killed leaves nothing mounted.
    folder = os.path.dirname(target)
    argv = ["unshare", "--mount", "sh", "-ec", WITHOUT_NOEXEC, folder, "env", f"TMPDIR={folder}"]
    # dpkg need not sync, since the store does when the build is complete.
    argv += ["mmdebstrap", "--mode=root", "--variant=apt", "--dpkgopt=force-unsafe-io"]
    if packages:
        argv.append(f"--include={packages}")
    argv += [*options, "--", source["suite"], target]
    if "mirror" in source:
        argv.append(source["mirror"])
    done = run_online(*argv)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        errors = [line for line in lines if line.startswith(("E:", "Error:"))]
        cause = " ".join(errors[:4])[:1000] or error_output(done)
        raise SandboxError(
            f"image.suite: {source['suite']} could not be built. Check suite, packages and mirror. "
            f"mmdebstrap said: {cause}"
        )


def fetch_tarball(source: ImageSource, folder: str) -> str:
    """Make a tarball in `folder` from `file` or `suite`, and return its path. The caller deletes it."""
    path = f"{folder}/source.tar"
    if "file" in source:
        fetch(source, path)
    else:
        bootstrap(source, path)
    return path
