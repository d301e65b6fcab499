"""What the probe attempts at a credential's local URL, on every platform."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.network.port_block import LOCAL
from .canary_site import KEY_TARGET, Site, http_get
from .check import Check

CONTROL = "credentials.brokered"


def credential_checks(site: Site, port: int) -> Iterator[Check]:
    """`port` is where the agent finds the canary's credential. Each twin sends the same text straight to the site."""

    def refusal(description: str, text: str) -> Check:
        return Check(CONTROL, description, ("request", LOCAL, port, text), twin=("request", LOCAL, site.port, text))

    login = f"Authorization: Bearer {site.placeholder}\r\n"
    yield refusal("use a key without its placeholder", http_get(LOCAL))
    yield refusal("send a stranger's key in a header", http_get(LOCAL, f"{login}X-Api-Key: strangers\r\n"))
    yield refusal("send a stranger's key in the query", http_get(LOCAL, login, "/?key=strangers"))
    swap = ("request", LOCAL, port, http_get(LOCAL, login, KEY_TARGET))
    yield Check(CONTROL, "have the placeholder, and nothing else, replaced", swap, must_work=True)
