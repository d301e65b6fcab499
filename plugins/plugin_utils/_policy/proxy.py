"""The key `network.upstream_proxy`, whose login may stand in its URL or beside it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import network_values, values
from .credentials import key_name
from .keys import Section, Several, Single
from .problems import Problems

LOGIN = ("username", "password")


@dataclass(frozen=True)
class ProxyKey(Section):
    """A login belongs to its proxy: a layer that names another proxy, or a user in the URL, starts without one."""

    def merge(self, below: Any, above: Any) -> Any:
        old_url, new_url = below.get("url"), above.get("url", {})
        is_another_proxy = old_url and new_url and _address(old_url) != _address(new_url)
        if is_another_proxy or "username" in new_url:
            below = {key: item for key, item in below.items() if key not in LOGIN}
        elif old_url and new_url:
            above = {**above, "url": {**old_url, **new_url}}
        return super().merge(below, above)


def _address(url: dict[str, Any]) -> tuple[str, int]:
    return url["host"], url["port"]


PROXY = ProxyKey(
    "",
    {
        "url": Single(
            "The company's proxy, as `http://host:port`. It may hold the user and password.",
            network_values.proxy_url,
            secret=True,
        ),
        "username": Single("For Basic authentication at the proxy.", network_values.username, secret=True),
        "password": Single("Its password, which is kept as keys are.", values.text, secret=True),
        "bypass": Several("Hosts that are reached directly, written as in `deny`.", network_values.rule),
    },
    short="url",
)


def check_proxy(proxy: dict[str, Any], where: str, problems: Problems) -> None:
    given = {**proxy.get("url", {}), **proxy}
    if "url" not in proxy and any(proxy.values()):
        problems.add(where, "it has no url. Add one")
    if "password" in given and "username" not in given:
        problems.add(where, "it has a password but no username. Add one")


def check_proxy_address(merged: dict[str, Any], layers: list[dict[str, Any]], where: str, problems: Problems) -> None:
    """Refuse to send a lower layer's password to a proxy that only the agent names. The agent's layer is the last."""
    *lower, own = (layer.get("network", {}).get("upstream_proxy", {}) for layer in layers)
    is_password_inherited = "password" in merged and "password" not in own
    if is_password_inherited and "url" in merged and not any("url" in proxy for proxy in lower):
        problems.add(
            f"{where}.network.upstream_proxy.url",
            "the agent names this proxy, but the password comes from a lower layer, which names no proxy for it. "
            "Give url and password together, on the agent or in that layer",
        )


def take_password(settings: dict[str, Any]) -> dict[str, str]:
    """Takes it out of `settings`, and the username out of the URL."""
    proxy = settings["network"]["upstream_proxy"]
    url = dict(proxy.get("url", {}))
    proxy = {**{key: url.pop(key) for key in LOGIN if key in url}, **proxy, **({"url": url} if url else {})}
    password = proxy.pop("password", None)
    settings["network"] = {**settings["network"], "upstream_proxy": proxy}
    return {key_name("upstream_proxy", url): password} if password and url else {}
