"""The mock internet's addresses, ports and passwords, for the servers and their users alike."""

from __future__ import annotations

HOST, HOST_V6 = "203.0.113.1", "2001:db8::1"
# Every name leads here, unless a test points it elsewhere.
SITE, SITE_V6 = "203.0.113.10", "2001:db8::10"
# The same servers answer at these, and at the resolver's and the proxy's.
OTHER, OTHER_V6 = "203.0.113.130", "2001:db8::130"
RESOLVER = "203.0.113.53"
PROXY = "203.0.113.80"

HOST_ADDRESSES = (HOST, HOST_V6)
MOCK_ADDRESSES = (SITE, SITE_V6, OTHER, OTHER_V6, RESOLVER, PROXY)

HTTP_PORTS = (80, 8080)
HTTPS_PORTS = (443, 8443)
DATABASE_PORTS = (5432, 5433)
ECHO_PORT = 7
SINK_PORT = 9
UDP_PORT = 443
PROXY_PORT = 3128
# On the loopback of a real Mac or Windows host.
PROVIDERS_PORT = 8790

MODEL_KEY, LAST_WORDS = "real-k3y-scripted", "The script has ended."
# The repositories under /private/ want these.
GIT_USER, GIT_TOKEN = "x-access-token", "real-k3y-git"
NPM_TOKEN, PYPI_TOKEN = "real-k3y-npm", "real-k3y-pypi"

PROXY_USER = "agents"
PROXY_PASSWORD = "pr0xy:p@ss/w%rd"
