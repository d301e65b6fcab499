"""Checks that the host's firewall lets the gateways' account ask the host's name servers.

The kernel reports at once when a rule drops a packet that is sent. So no answer is awaited, and a host that is offline
neither fails nor waits.
"""

from __future__ import annotations

import contextlib
import re
import socket

from ...._model import layout
from ...._model.plan import Plan
from ...._model.results import CheckResult
from ...posix.privileged.accounts import find_user
from ...posix.privileged.person import Person
from ..network.resolver import is_needed_by, read_settings

# The C library asks no more than these.
MOST_SERVERS = 3
# A DNS query for the root zone's name servers, which tells nothing about the host.
QUESTION = bytes.fromhex("0000 0100 0001 0000 0000 0000 00 0002 0001")


def check_resolver_access(plan: Plan) -> list[CheckResult]:
    """Return no result if the gateway needs no name server, or if not even root can send to one."""
    account = find_user(layout.GATEWAY_ACCOUNT)
    if not account or not is_needed_by(plan) or plan["network"]["proxy"]:
        return []
    servers = name_servers(read_settings())
    with Person(account.pw_name, account.pw_uid, account.pw_gid, [], "/").impersonated():
        is_allowed = any(map(_can_send_to, servers))
    if not is_allowed and not any(map(_can_send_to, servers)):
        return []
    claim = "the host's firewall lets its gateway ask a name server"
    problem = (
        "the host's firewall keeps its gateway from resolving names. "
        f"Let the account {account.pw_name} reach UDP port 53 of {' or '.join(servers)}"
    )
    return [CheckResult("network.gateway", is_allowed, claim, problem)]


def name_servers(settings: bytes) -> list[str]:
    found = re.findall(rb"^nameserver[ \t]+([\w.:%-]+)", settings, re.MULTILINE)
    return [server.decode() for server in found[:MOST_SERVERS]] or ["127.0.0.1"]


def _can_send_to(server: str) -> bool:
    with contextlib.suppress(OSError):
        # As bytes, or Python would load its IDNA tables.
        found = socket.getaddrinfo(server.encode(), 53, type=socket.SOCK_DGRAM, flags=socket.AI_NUMERICHOST)
        family, _type, _protocol, _name, address = found[0]
        with socket.socket(family, socket.SOCK_DGRAM) as sender:
            sender.sendto(QUESTION, address)
        return True
    return False
