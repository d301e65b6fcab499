"""Finds the registries that an install uses: the policy's mirror, or those that the host's npm or pip is set up for."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import pwd
import re
import subprocess
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.install import tools_of
from ...._model.network.rules import SCHEME_PORTS, clean_host
from ...._model.policy import InstallSettings
from ...._system.files import read_text
from .package_managers import SANDBOX_PATH

# pip has no command that prints its default index, or the host on which that index keeps its files.
ASK_PIP = """\
import ensurepip, glob, json, sys, sysconfig
folders = [sysconfig.get_config_var("WHEEL_PKG_DIR"), "/usr/share/python-wheels", ensurepip.__path__[0] + "/_bundled"]
sys.path += [wheel for folder in folders if folder for wheel in glob.glob(folder + "/pip-*.whl")]
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
from pip._vendor.requests.utils import get_netrc_auth
options = create_command("install").parse_args([])[0]
urls = [options.index_url, *options.extra_index_urls]
is_default = any(url.startswith(PyPI.url) for url in urls)
indexes = [[url, get_netrc_auth(url)] for url in urls]
print(json.dumps({"indexes": indexes, "files": [PyPI.file_storage_domain] if is_default else []}))
"""


class Registry(NamedTuple):
    tool: str
    # The tool's setting that names it, or None for a host that only serves a registry's files.
    setting: str | None
    url: str  # Without a login.
    host: str
    port: int
    # The Authorization header of its login, which only the gateway gets.
    authorization: str | None


def find_registries(settings: InstallSettings, mirror_logins: dict[str, str]) -> list[Registry]:
    found = []
    for tool in tools_of(settings):
        if mirror := settings["mirror"].get(tool):
            url = mirror.replace("://", f"://{mirror_logins[tool]}@", 1) if tool in mirror_logins else mirror
            found.append(_registry(tool, "registry" if tool == "npm" else "PIP_INDEX_URL", url))
        else:
            found += _of_npm() if tool == "npm" else _of_pip()
    return found


def _basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _registry(tool: str, setting: str | None, url: str, authorization: str | None = None) -> Registry:
    """A login in the URL comes before `authorization`. Without a user name, it is a bearer token."""
    try:
        parts = urlsplit(url.strip())
        host, port = clean_host(parts.hostname or ""), parts.port
    except ValueError:
        host = ""
    if not host or parts.scheme not in ("http", "https") or re.search(r"\s", url.strip()):
        # The value may hold a password, so it is not shown.
        raise SandboxError(f"The host's {tool} has a registry that is no http or https URL. Set install.mirror.{tool}.")
    username, password = unquote(parts.username or ""), unquote(parts.password or "")
    if username or password:
        authorization = _basic(username, password) if username else f"Bearer {password}"
    if authorization and not re.fullmatch(r"\w+ [!-~]+", authorization):
        raise SandboxError(f"The {tool} login for {host} has characters that no header can carry. Correct it.")
    if authorization and parts.scheme == "http":
        remedy = f"Use its https URL there, or set install.mirror.{tool}."
        raise SandboxError(f"The host's {tool} has a login for {host} over http, where it is not sent. {remedy}")
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return Registry(tool, setting, address, host, port or SCHEME_PORTS[parts.scheme], authorization)


def _ask(tool: str, *argv: str) -> Any:
    """Run the host's own tool as an administrator's shell would. It reads its settings, and connects to nothing."""
    variables = {name: value for name, value in os.environ.items() if name.upper().startswith(("NPM_", "PIP_"))}
    variables.update(PATH=SANDBOX_PATH, HOME=pwd.getpwuid(os.geteuid()).pw_dir, LC_ALL="C.UTF-8")
    try:
        return json.loads(
            subprocess.run(argv, env=variables, cwd="/", input=b"", capture_output=True, check=True).stdout
        )
    except (subprocess.CalledProcessError, ValueError):
        # What it printed may quote a login.
        remedy = f"Run `{tool} config list` as root to see why, or set install.mirror.{tool}."
        raise SandboxError(f"The host's {tool} does not say which registry it uses. {remedy}") from None


def _of_pip() -> list[Registry]:
    answer = _ask("pip", layout.PYTHON, "-IBc", ASK_PIP)
    found = [
        _registry("pip", "PIP_EXTRA_INDEX_URL" if number else "PIP_INDEX_URL", url, _basic(*login) if login else None)
        for number, (url, login) in enumerate(answer["indexes"])
    ]
    return found + [_registry("pip", None, f"https://{host}/") for host in answer["files"]]


def _of_npm() -> list[Registry]:
    quietly = ["--logs-max=0", "--no-update-notifier"]
    answer = _ask("npm", "npm", "config", "list", "--json", *quietly)
    # npm leaves logins out of its answer, but says which files have them.
    written: dict[str, str] = {}
    for path in (answer["globalconfig"], answer["userconfig"]):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            written.update(parse_npmrc(read_text(path)))
    written.update({name[11:]: value for name, value in os.environ.items() if name.lower().startswith("npm_config_")})
    found = []
    for setting in sorted({*answer, *written}):
        if re.fullmatch(r"(@[\w.-]+:)?registry", setting):
            has_login = re.match(r"\w+://[^/]*@", written.get(setting, ""))
            if url := written[setting] if has_login else answer.get(setting):
                found.append(_registry("npm", setting, url, npm_login(written, url)))
    return found


def parse_npmrc(text: str) -> dict[str, str]:
    settings = {}
    for line in text.lstrip("\ufeff").splitlines():
        expanded = re.sub(r"\$\{(\w+)\??\}", lambda mark: os.environ.get(mark[1], ""), line)
        if match := re.match(r"""\s*([^;#=\s][^=\s]*)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^;#]*))""", expanded):
            settings[match[1]] = (match[2] or match[3] or match[4] or "").strip()
    return settings


def npm_login(settings: dict[str, str], url: str) -> str | None:
    """Return the login of the longest path that `url` lies in, as npm chooses it."""
    place = "//" + url.partition("://")[2].rstrip("/")
    while len(place) > len("//"):
        for prefix in (f"{place}/:", f"{place}:"):
            if token := settings.get(f"{prefix}_authToken"):
                return f"Bearer {token}"
            if encoded := settings.get(f"{prefix}_auth"):
                return f"Basic {encoded}"
            if (username := settings.get(f"{prefix}username")) and (encoded := settings.get(f"{prefix}_password")):
                with contextlib.suppress(ValueError):
                    return _basic(username, base64.b64decode(encoded).decode())
        place = place.rpartition("/")[0]
    return None
