"""Lab images for the oldest and the newest supported hosts, with what companies add to theirs."""

from __future__ import annotations

from dataclasses import dataclass

from .images import Image, mmdebstrap
from .system import call

# Under /usr, so that sandboxes see it.
GIT_PREFIX = "/usr/lib/old-git"

DIRECTORY_PACKAGES = Image(
    "directory-packages", "bookworm", ("slapd", "ldap-utils", "sssd-ldap", "sssd-tools", "libnss-sss", "libpam-sss")
)


@dataclass(frozen=True)
class OldestImage(Image):
    """`base`, whose only Python and git are the oldest that are supported."""

    base: Image = DIRECTORY_PACKAGES
    # Debian 11 has Python 3.9. conda-forge's is built without os.pidfd_open() and os.memfd_create().
    python_suite: str = "bullseye"
    git: str = "git=2.34"
    # Runs inside the new tree, without a network.
    finish: str = f"""
rm -rf /usr/bin/python3* /usr/lib/python3.11 /usr/bin/git /usr/bin/git-* /usr/lib/git-core
ln -s {GIT_PREFIX}/bin/git {GIT_PREFIX}/bin/git-* /usr/bin
cd /old-python
cp -a --parents usr/bin/python3.9 usr/lib/python3.9 etc/python3.9 /
for name in crypto.so.1.1 ssl.so.1.1 ffi.so.7 mpdec.so.3; do
  cp --parents usr/lib/*/lib$name /
done
rm -r /old-python
ln -s python3.9 /usr/bin/python3
python3 -m compileall -q /usr/lib/python3.9
"""

    def fill(self, root):
        # Hard links are safe, since files are only added and removed.
        call("cp", "-al", self.base.ensure() / "root", root)
        mmdebstrap("--variant=extract", "--include=python3.9", self.python_suite, root / "old-python")
        call(
            "micromamba", "create", "--yes", "--quiet", "--channel=conda-forge", "--always-copy",
            f"--prefix={root}{GIT_PREFIX}", f"--relocate-prefix={GIT_PREFIX}", self.git,
        )  # fmt: skip
        call("unshare", "--net", "chroot", root, "sh", "-euc", self.finish)


COMPANY_IMAGES = {
    image.name: image for image in (OldestImage("oldest", "bookworm"), Image("newest", "testing", ("firewalld", "ufw")))
}
