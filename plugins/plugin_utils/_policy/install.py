"""Reads `install`. Each parser raises ValueError with the cause and the fix."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from ...module_utils._model.install import RUNTIMES, VERSION_BOUND
from ...module_utils._model.network.rules import LOCAL_NAMES, clean_host
from . import network_values, values
from .presets import Fragment
from .problems import Problems

MOST_MINUTES = 720


def version(value: object) -> str:
    written = values.text(value).strip().removeprefix("v")
    if not re.fullmatch(r"[0-9][0-9A-Za-z.+!_-]{0,99}", written) or re.search(r"\.[xX](\.|$)", written):
        raise ValueError("is not one exact version. Write it like 1.2.3, so that every host gets the same")
    return written


def npm_package(value: object) -> str:
    if not re.fullmatch(r"(@[a-z0-9][a-z0-9._-]{0,99}/)?[a-z0-9][a-z0-9._-]{0,99}", values.text(value).strip()):
        raise ValueError("is not an npm package. Give its name alone, and put the version in install.version")
    return str(value).strip()


def pip_package(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}(\[[\w.,-]{1,99}\])?", values.text(value).strip(), re.ASCII):
        raise ValueError("is not a Python package. Give its name alone, and put the version in install.version")
    return str(value).strip()


def version_bounds(value: object) -> str:
    written = [bound.strip().replace(" ", "") for bound in values.text(value).split(",")]
    bounds = [f">={bound}" if bound[:1].isdigit() else bound for bound in written]
    if len(bounds) > 2 or not all(re.fullmatch(VERSION_BOUND, bound) for bound in bounds):
        raise ValueError('is not a range of versions. Write it like ">=20" or ">=3.10,<3.13"')
    return ",".join(bounds)


def minutes(value: object) -> int:
    written = str(value).strip()
    if not re.fullmatch(r"[0-9]{1,3}", written) or not 0 < int(written) <= MOST_MINUTES:
        raise ValueError(f"is not a whole number of minutes from 1 to {MOST_MINUTES}. Write it like 30")
    return int(written)


def registry_url(value: object) -> str:
    written = values.text(value).strip()
    try:
        parts = urlsplit(written)
        host = clean_host(parts.hostname or "")
        is_url = host and parts.port != 0 and re.fullmatch(r"https?://[!-~]+", written)
    except ValueError:
        is_url = None
    # After an unescaped / in a password, the rest of it would pass for a path, which is not kept secret.
    if not is_url or re.search("[?#]", written) or re.search("[^/]@", parts.path):
        remedy = "Write it like https://mirror.example/npm/, and pass a password in it through the urlencode filter"
        raise ValueError(f"is not an http or https URL. {remedy}")
    if "@" in parts.netloc and (parts.scheme == "http" or host in LOCAL_NAMES):
        raise ValueError("has a login, which is sent only over https and to another machine. Use such a URL")
    if host not in LOCAL_NAMES:
        network_values.allow_rule(host)
    return written


def check_install(settings: Fragment, own: Fragment, where: str, problems: Problems) -> None:
    """`own` is the agent's own layer. A lower one may hold keys, such as a mirror, that only some agents use."""
    install, where = settings["install"], f"{where}.install"
    packages = [tool for tool in RUNTIMES if tool in install]
    if not _is_active(install):
        if own.get("install", {}).keys() - {"mirror"}:
            problems.add(where, "it has nothing to install. Add command, or with a preset, version")
    elif settings["isolation"] != "native":
        fix = "Put the programs in the image, or use isolation: native"
        problems.add(where, f"isolation: {settings['isolation']} does not have this key. {fix}")
    elif "version" in install and len(packages) != 1:
        cause = "both install.npm and install.pip are set" if packages else "no preset names a package"
        fix = "List one preset that installs a tool, or set one of install.npm and install.pip"
        problems.add_value(f"{where}.version", install["version"], f"is the version of one package, but {cause}. {fix}")
    elif "version" in install and packages == ["npm"] and not re.match(r"\d+\.\d+\.\d+", install["version"]):
        problems.add_value(f"{where}.version", install["version"], "is a range to npm. Give all three numbers")


def _is_active(install: Fragment) -> bool:
    return "command" in install or "version" in install


def take_install(settings: Fragment) -> dict[str, str]:
    """Leave in `settings` only what the install uses, if there is one. Return each mirror's login, as in its URL."""
    install = dict(settings.pop("install"))
    if not _is_active(install):
        return {}
    if "version" not in install:
        install = {key: value for key, value in install.items() if key not in RUNTIMES}
    used = [tool for tool in RUNTIMES if tool in install or tool in install["tools"]]
    mirrors, logins = {}, {}
    for tool, runtime in RUNTIMES.items():
        if tool not in used:
            install.pop(runtime, None)
        elif url := install["mirror"].get(tool):
            parts = urlsplit(url)
            login, _at, address = parts.netloc.rpartition("@")
            mirrors[tool] = parts._replace(netloc=address).geturl()
            if login:
                logins[tool] = login
    settings["install"] = {**install, "mirror": mirrors}
    return logins
