"""Windows' store of trusted CAs. A new host has few, and downloads each of the others when a chain first needs it."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_void_p

from . import api
from .api import call


def read_roots() -> list[str]:
    """Return the CAs that Windows has so far and trusts for servers, each as PEM."""
    import ssl  # This loads OpenSSL, which only an agent with opened hosts needs.

    # Only Windows has this function, so the type checker does not know it.
    listed = vars(ssl)["enum_certificates"]("ROOT")
    trusted = {
        der
        for der, encoding, uses in listed
        if encoding == "x509_asn" and (uses is True or ssl.Purpose.SERVER_AUTH.oid in uses)
    }
    return [ssl.DER_cert_to_PEM_cert(der) for der in sorted(trusted)]


def fetch_root_of(certificate: bytes) -> None:
    """Have Windows build a certificate's chain. It adds the root to its store if Microsoft lists that as trusted."""
    context = call("CertCreateCertificateContext", api.X509_ASN_ENCODING, certificate, len(certificate))
    try:
        wanted, chain = byref(api.CERT_CHAIN_PARA(ctypes.sizeof(api.CERT_CHAIN_PARA))), c_void_p()
        call("CertGetCertificateChain", api.HCCE_LOCAL_MACHINE, context, None, None, wanted, 0, None, byref(chain))
        call("CertFreeCertificateChain", chain)
    finally:
        call("CertFreeCertificateContext", context)
