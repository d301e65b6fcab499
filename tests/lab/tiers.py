"""What the tiers' scenarios share. molecule/tiers/files.sh has made the image."""

from __future__ import annotations

from .agents import STATE

FOLDER, TARBALL = "/srv/images/root", "/srv/images/busybox.tar"
# It says which image it was started from.
SERVICE = {"command": ["sh", "-c", "cat /app/mark; exec sleep 9000"], "service": True}


def image_file(host, path=TARBALL):
    return {"file": path, "sha256": host.run(f"sha256sum {path}").stdout.split()[0]}


def marked_tarball(host, mark):
    """The image, with other text in /app/mark."""
    path = f"/srv/images/{mark}.tar"
    host.run(f"cd $(mktemp -d) && cp -a {FOLDER}/. . && echo {mark} >app/mark && tar -cf {path} .")
    return image_file(host, path)


def stored_images(host):
    return set(host.run(f"ls {STATE}/images", check=False).stdout.split())
