"""A private npm registry and a private Python index, with one package each, and an open mirror of both kinds."""

from __future__ import annotations

import base64
import io
import json
import re
import tarfile
import zipfile
from urllib.parse import unquote

from .plan import NPM_TOKEN, PYPI_TOKEN
from .store import STORE

NPM, PYPI = "npm.corp.example", "pypi.corp.example"
MIRROR = "mirror.corp.example"
LOGINS = {NPM: f"Bearer {NPM_TOKEN}", PYPI: "Basic " + base64.b64encode(f"agent:{PYPI_TOKEN}".encode()).decode()}
MANIFEST = {"name": "@corp/greeting", "version": "1.0.0"}
TARBALL, WHEEL = "/@corp/greeting/-/greeting-1.0.0.tgz", "/files/greeting-1.0-py3-none-any.whl"


def _tarball():
    files = {"package.json": json.dumps(MANIFEST), "index.js": "console.log('hello from npm')"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def _wheel():
    packed, info = io.BytesIO(), "greeting-1.0.dist-info"
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("greeting.py", "print('hello from pip')")
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return packed.getvalue()


_VERSIONS = {"1.0.0": {**MANIFEST, "dist": {"tarball": f"https://{NPM}{TARBALL}"}}}
_PACKAGE = {"name": MANIFEST["name"], "dist-tags": {"latest": "1.0.0"}, "versions": _VERSIONS}
FILES = {
    (NPM, "/@corp%2fgreeting"): ("application/json", json.dumps(_PACKAGE).encode()),
    (NPM, TARBALL): ("application/octet-stream", _tarball()),
    (PYPI, "/simple/greeting/"): ("text/html", f'<!DOCTYPE html><a href="https://{PYPI}{WHEEL}">it</a>'.encode()),
    (PYPI, WHEEL): ("application/octet-stream", _wheel()),
}


def _from_mirror(path):
    """Return the type and content at `path`, from the packages that tests/lab/mirrors.py has put in the store."""
    folder, (kind, _slash, name) = STORE.folder / "mirror", unquote(path).strip("/").partition("/")
    if kind == "files" and "/" not in name and (folder / name).is_file():
        return "application/octet-stream", (folder / name).read_bytes()
    if kind == "npm":
        versions = {
            manifest["version"]: {**manifest, "dist": {"tarball": f"https://{MIRROR}/files/{file.stem}.tgz"}}
            for file in folder.glob("*.json")
            if (manifest := json.loads(file.read_text()))["name"] == name
        }
        package = {"name": name, "dist-tags": {"latest": min(versions, default="")}, "versions": versions}
        return versions and ("application/json", json.dumps(package).encode())
    wheels = [
        file.name for file in folder.glob("*.whl") if re.sub("[_.]+", "-", file.name.split("-")[0]).lower() == name
    ]
    links = "".join(f'<a href="/files/{wheel}">{wheel}</a>' for wheel in wheels)
    return kind == "simple" and wheels and ("text/html", f"<!DOCTYPE html>{links}".encode())


def answers(request):
    """Answer the request and return True, if it is for a registry."""
    host = request.headers["Host"]
    if host not in (*LOGINS, MIRROR):
        return False
    if request.headers["Authorization"] != LOGINS.get(host):
        request.reply(401, b"")
    elif found := _from_mirror(request.url.path) if host == MIRROR else FILES.get((host, request.url.path)):
        request.reply(200, found[1], {"Content-Type": found[0]})
    else:
        request.reply(404, b"")
    return True
