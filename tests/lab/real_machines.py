"""What the scenarios `macos` and `windows` share to start every shipped coding agent against the scripted model.

    python -m tests.lab.real_machines policies PLATFORM USER [PRESET...]  the agents' policies, as JSON
    python -m tests.lab.real_machines npm PLATFORM                        the packages to install; also `pip`
    python -m tests.lab.real_machines bundle FOLDER                       writes the model's server, script and CA

A scenario copies the bundle to the host, has the host trust ca.crt, and runs `python -m mocks.providers` in it. Each
agent keeps its preset's real upstream, and its gateway reaches that through the server, as through a company's proxy.
Its test commits notes.txt with NOTES in a checkout, runs the agent there with `headless`, and calls check_run().
"""

from __future__ import annotations

import datetime
import json
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .agent_images import AGENT_IMAGES, NEW_NODE_AGENTS
from .coding_agents import CODING_AGENTS
from .mocks.plan import LAST_WORDS, MODEL_KEY, PROVIDERS_PORT
from .mocks.store import Store

SHIPPED = Path(__file__).parents[2] / "plugins/plugin_utils/_policy/shipped_presets"
PRESETS = {path.stem: yaml.safe_load(path.read_text()) for path in sorted(SHIPPED.glob("*.yml"))}
# A preset with a command is a coding agent, unless it is a server.
CODING_PRESETS = [
    name for name, preset in PRESETS.items() if "command" in preset and not preset.get("network", {}).get("publish")
]
# The deploy refuses OpenClaw on a Mac.
PRESETS_ON = {"macos": [name for name in CODING_PRESETS if name != "openclaw"], "windows": CODING_PRESETS}
NOTES = "before\n"
# The command is the same in every shell, and its file shows that the agent's own tool ran it.
SCRIPT = [["edit", "notes.txt", "before", "after"], ["run", "git config --file ran.ini agent.ran yes"]]


def _upstream_hosts(preset):
    credentials = PRESETS[preset].get("credentials", {}).items()
    return {name: urlsplit(each["upstream"]).hostname for name, each in credentials if "upstream" in each}


def policy_of(preset, user):
    """An agent whose preset has no provider gets the *-api preset of the one in its record."""
    provider = CODING_AGENTS[preset].provider
    source, variable = next(
        (name, variable)
        for name in (preset, *(name for name in PRESETS if name.endswith("-api")))
        for variable, host in _upstream_hosts(name).items()
        if host == provider
    )
    return {
        "presets": list(dict.fromkeys([preset, source])),
        "users": [user],
        "files": {"workspaces": ["~/src"]},
        "credentials": {variable: MODEL_KEY},
        "network": {"upstream_proxy": f"http://127.0.0.1:{PROVIDERS_PORT}"},
        **({"git": "shared"} if preset == "aider" else {}),
    }


def _package_of(preset):
    return NEW_NODE_AGENTS.get(preset) or AGENT_IMAGES[preset].npm_package or AGENT_IMAGES[preset].pip_package


def packages(kind, platform):
    return [_package_of(preset) for preset in PRESETS_ON[platform] if kind in PRESETS[preset]["install"]]


def _certificate(name, key, issuer_key, *extensions):
    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(named("Lab CA"), named(name), key.public_key(), serial, now - day, now + day)
    # Python 3.13 refuses a chain without these.
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    builder = builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False)
    for extension in extensions:
        builder = builder.add_extension(extension, isinstance(extension, (x509.BasicConstraints, x509.KeyUsage)))
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def write_bundle(folder):
    """The CA's key is never stored, so the host's trust in it is good for this one certificate."""
    shutil.copytree(Path(__file__).with_name("mocks"), folder / "mocks", ignore=shutil.ignore_patterns("__pycache__"))
    store = Store(folder)
    store.create()
    store.set_script(SCRIPT)
    authority, site = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    root = _certificate("Lab CA", authority, authority, x509.BasicConstraints(True, 0), signs_certificates)
    (folder / "ca.crt").write_bytes(root)
    hosts = sorted({CODING_AGENTS[preset].provider for preset in CODING_PRESETS})
    names = x509.SubjectAlternativeName(list(map(x509.DNSName, hosts)))
    # As with a public site, Windows' TLS looks for a list of revoked certificates that the agent cannot download.
    revoked = x509.UniformResourceIdentifier(f"http://127.0.0.1:{PROVIDERS_PORT}/ca.crl")
    lists = x509.CRLDistributionPoints([x509.DistributionPoint([revoked], None, None, None)])
    leaf = _certificate("Lab site", site, authority, names, lists)
    encoding = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (folder / "site.pem").write_bytes(leaf + site.private_bytes(*encoding))


def check_run(preset, output, notes, ran, committed, records):
    """`notes` and `ran` are the texts of notes.txt and ran.ini, and `committed` that of notes.txt in the user's HEAD.
    `records` is what the run added to records.jsonl.

    Return the requests that reached the model. Codex exits with 0 even if its tools fail, so the files decide.
    """
    requests = [json.loads(line) for line in records.splitlines() if line.strip()]
    assert requests, f"No request reached the model:\n{output}"
    assert {(each["host"], each["authorised"]) for each in requests} == {(CODING_AGENTS[preset].provider, True)}
    assert LAST_WORDS in output and MODEL_KEY not in output, output
    assert notes.strip() == "after", output
    assert "ran = yes" in ran, output
    if preset == "aider":
        # It commits each edit, and without a repository it still edits.
        assert committed.strip() == "after", output
    return requests


def main(verb, *arguments):
    if verb == "policies":
        platform, user, *chosen = arguments
        print(json.dumps({CODING_AGENTS[name].name: policy_of(name, user) for name in chosen or PRESETS_ON[platform]}))
    elif verb == "bundle":
        write_bundle(Path(*arguments))
    else:
        print("\n".join(packages(verb, *arguments)))


if __name__ == "__main__":
    main(*sys.argv[1:])
