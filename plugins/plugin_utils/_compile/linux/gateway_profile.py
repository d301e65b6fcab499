"""The AppArmor profile that all gateways share. It lets one run no program, and write only files handed to it."""

from __future__ import annotations

from ....module_utils._model import layout
from ....module_utils._model.linux.apparmor import OWN_LABELS, profile_text
from ....module_utils._model.resources import ResourceSpec

# Whole folders, because resolv.conf is replaced whenever a laptop changes networks.
RESOLVER_FOLDERS = ("/run/systemd/resolve", "/run/NetworkManager", "/run/resolvconf", "/run/netconfig")
RULES = [
    *(f"network {family} {kind}" for family in ("inet", "inet6", "unix") for kind in ("stream", "dgram")),
    "network netlink raw",
    "unix",
    "signal (receive)",
    *(f"signal (send) peer={label}" for label in OWN_LABELS),
    "ptrace (readby, tracedby)",
    "",
    "# Python, OpenSSL, and the resolver's NSS modules.",
    *(f"{folder}/{{,**}} rm" for folder in layout.SYSTEM_FOLDERS),
    f"{layout.INSIDE_PROGRAM} r",
    "/etc/{ld.so.cache,ld.so.preload,locale.alias,localtime} r",
    "/dev/null rw",
    "/dev/{random,urandom} r",
    "/proc/[0-9]*/{maps,stat,status} r",
    "/proc/sys/{crypto/fips_enabled,vm/overcommit_memory,net/ipv6/conf/all/disable_ipv6} r",
    "/sys/devices/system/cpu/{,online,possible} r",
    "",
    "# The resolver. AppArmor goes by where a link leads.",
    "/etc/{gai.conf,host.conf,hosts,mdns.allow,networks,protocols,services} r",
    "/etc/{,**/}{nsswitch,resolv}.conf r",
    *(f"{folder}/{{,**/}}*resolv*.conf r" for folder in RESOLVER_FOLDERS),
    "/run/systemd/resolve/io.systemd.Resolve rw",
    "",
    "# The host's CAs. The gateway's own certificates reach OpenSSL through a pipe, which needs no rule.",
    "/etc/{ca-certificates,crypto-policies,pki,ssl}/{,**} r",
    "/etc/**.crt r",
    "audit deny /etc/{pki/tls,ssl}/private/** r",
    "",
    "# These are handed over open, and cannot be reached by name.",
    *(f"{path('*')} rw" for path in (layout.gateway_socket, layout.fake_ips_file, layout.refusals_file)),
    # The state folder may be a link to another place.
    "/**/agents/*/stores/*/*.record rw",
    f"{layout.LAUNCHER_SOCKET} rw",
    f"{layout.JOURNAL_SOCKETS}/stdout rw",
]


def resource(resolver_rules: list[str]) -> ResourceSpec:
    content = profile_text(layout.GATEWAY_PROFILE, [*RULES, *resolver_rules])
    name = layout.GATEWAY_PROFILE
    return {"kind": "apparmor_profile", "name": name, "content": content, "control": "apparmor.profile"}
