"""A throw-away CA, and a certificate for whichever name a client asks for."""

from __future__ import annotations

import functools
import re
import ssl
import subprocess
import tempfile

from .plan import MOCK_ADDRESSES
from .store import STORE

AUTHORITY, AUTHORITY_KEY = STORE.folder / "ca.crt", STORE.folder / "ca.key"


def _issue(subject, certificate, key, *options):
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", key]
    command = ["openssl", "req", "-x509", "-days", "30", "-subj", f"/CN={subject}", "-out", certificate]
    subprocess.run([*command, *new_key, *options], check=True, capture_output=True)


@functools.cache
def _context(alternative_names, trusted):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    options = ["-addext", f"subjectAltName={alternative_names}", "-addext", "basicConstraints=critical,CA:FALSE"]
    signer = ["-CA", AUTHORITY, "-CAkey", AUTHORITY_KEY] if trusted else []
    with tempfile.TemporaryDirectory() as folder:
        _issue("Lab site", f"{folder}/crt", f"{folder}/key", *options, *signer)
        context.load_cert_chain(f"{folder}/crt", f"{folder}/key")
    return context


def _choose(connection, name, _default):
    """`untrusted.*` signs for itself, and `misnamed.*` keeps the certificate that has only addresses."""
    if name and re.fullmatch(r"[\w.-]+", name) and not name.startswith("misnamed."):
        connection.context = _context(f"DNS:{name.lower().rstrip('.')}", not name.startswith("untrusted."))


def create_authority():
    """Returns the context that the HTTPS servers start from."""
    _issue("Lab CA", AUTHORITY, AUTHORITY_KEY, "-addext", "keyUsage=critical,keyCertSign")
    context = _context(",".join(f"IP:{address}" for address in MOCK_ADDRESSES), True)
    context.sni_callback = _choose
    return context
