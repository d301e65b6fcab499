"""Works out the gateway of one install, and tells npm and pip where their registries are.

The gateway holds a registry's login and adds it only to requests that read. So a package's own scripts can neither
learn the login nor publish with it.
"""

from __future__ import annotations

import os
from typing import NamedTuple

from ...._model import layout
from ...._model.install import InstallJob
from ...._model.mounts import MountSpec
from ...._model.network.addresses import parse_address
from ...._model.network.rules import LOCAL_NAMES, Rules, join_port
from ...._model.network.settings import FIRST_CREDENTIAL_PORT, CertificateSettings, CredentialSettings, GatewaySettings
from ...._state.gateway_config import proxy_settings
from ...._system.commands import run
from ..resources.packages import Package
from .registries import Registry

CERTIFICATE_REQUEST = """\
[req]
prompt = no
distinguished_name = name
x509_extensions = extensions
[name]
CN = The gateway of one install
[extensions]
basicConstraints = critical, CA:FALSE
extendedKeyUsage = serverAuth
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid:always
subjectAltName = {names}
"""


class InstallNetwork(NamedTuple):
    gateway: GatewaySettings
    mounts: list[MountSpec]
    variables: dict[str, str]


def plan_network(job: InstallJob, registries: list[Registry], keys: dict[str, str]) -> InstallNetwork:
    """Of `keys`, only the password of the company's proxy is used."""
    allow, host_ports, upstreams = list(job["settings"]["allow"]), [], {}
    credentials: dict[str, CredentialSettings] = {}
    # By site, and by registry if it has a login of its own. A site with a login takes no request without one.
    placeholders: dict[object, str] = {}
    for number, registry in enumerate(registries):
        site = join_port(registry.host, registry.port)
        if registry.host in LOCAL_NAMES:
            host_ports.append(registry.port)
        elif registry.authorization:
            credentials[str(FIRST_CREDENTIAL_PORT + number)] = credential = _credential(registry, f"REGISTRY_{number}")
            upstreams[site] = credential["variable"]
            placeholders[site] = placeholders[registry] = credential["placeholder"]
            allow.append(f"GET,HEAD https://{site}/*")
    allow += [
        site
        for each in registries
        if (site := join_port(each.host, each.port)) not in upstreams and each.host not in LOCAL_NAMES
    ]
    gateway: GatewaySettings = {
        "allow": allow,
        "deny": job["deny"],
        "host_ports": host_ports,
        "upstreams": upstreams,
        "credentials": credentials,
        "proxy": proxy_settings(job["proxy"], keys),
    }
    mounts, variables = _tool_settings(registries, placeholders)
    if opened := Rules(allow, job["deny"], upstreams=upstreams).opened_hosts():
        certificate = _new_certificate(opened)
        gateway["certificates"] = dict.fromkeys(opened, certificate)
        if bundle := job["ca_bundle"]:
            anchor = certificate["chain"]
            mounts.append({"kind": "trust", "path": bundle, "form": "pem", "source": bundle, "content": anchor})
    return InstallNetwork(gateway, mounts, variables)


def _credential(registry: Registry, name: str) -> CredentialSettings:
    scheme, _space, key = (registry.authorization or "").partition(" ")
    return {
        "variable": name,
        "host": registry.host,
        "port": registry.port,
        # A registry may keep its files outside its own path.
        "path": "",
        "header": "Authorization",
        "prefix": f"{scheme} ",
        "placeholder": f"placeholder-{os.urandom(20).hex()}",
        "key": key,
    }


def _tool_settings(
    registries: list[Registry], placeholders: dict[object, str]
) -> tuple[list[MountSpec], dict[str, str]]:
    npmrc: list[str] = []
    variables: dict[str, list[str]] = {}
    for registry in registries:
        url, setting = registry.url, registry.setting
        placeholder = placeholders.get(registry) or placeholders.get(join_port(registry.host, registry.port))
        if setting and registry.tool == "npm":
            npmrc.append(f"{setting}={url}\n")
            if placeholder:
                address = url.partition("://")[2].rstrip("/")
                npmrc += [f"//{place}/:_authToken={placeholder}\n" for place in (address.partition("/")[0], address)]
        elif setting:
            with_login = url.replace("://", f"://install:{placeholder}@", 1) if placeholder else url
            variables.setdefault(setting, []).append(with_login)
            if url.startswith("http://"):
                variables.setdefault("PIP_TRUSTED_HOST", []).append(join_port(registry.host, registry.port))
                variables["PIP_TRUSTED_HOST"].append(registry.host)
    file: MountSpec = {"kind": "text", "path": f"{layout.INSIDE_HOME}/.npmrc", "content": "".join(npmrc)}
    return [file] if npmrc else [], {name: " ".join(values) for name, values in variables.items()}


def _new_certificate(hosts: list[str]) -> CertificateSettings:
    """Only this install trusts it. The controller cannot issue it, since only the host knows its registries."""
    if (openssl := Package("openssl")).drift():
        openssl.apply(None)
    names = ", ".join(f"{'IP' if parse_address(host) else 'DNS'}:{host}" for host in hosts)
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"]
    request = CERTIFICATE_REQUEST.format(names=names).encode()
    text = run("openssl", "req", "-x509", "-days", "2", "-config", "/dev/stdin", *new_key, data=request).stdout.decode()
    key, mark, rest = text.partition("-----BEGIN CERTIFICATE-----")
    return {"chain": mark + rest, "key": key}
