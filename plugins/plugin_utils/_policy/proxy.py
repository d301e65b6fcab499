"""The key `network.upstream_proxy`, whose login may stand in its URL or beside it."""

from __future__ import annotations

from typing import Any

from ...module_utils._model.policy import Url
from .credentials import key_name
from .keys import Section
from .presets import Fragment
from .problems import Problems

LOGIN = ("username", "password")


class ProxySection(Section):
    """A login belongs to its proxy: a layer that names another proxy, or a user in the URL, starts without one."""

    def merge(self, below: Any, above: Any) -> Any:
        old_url, new_url = below.get("url"), above.get("url", {})
        is_another_proxy = old_url and new_url and _address(old_url) != _address(new_url)
        if is_another_proxy or "username" in new_url:
            below = {key: item for key, item in below.items() if key not in LOGIN}
        elif old_url and new_url:
            above = {**above, "url": {**old_url, **new_url}}
        return super().merge(below, above)


def _address(url: Url) -> tuple[str, int]:
    return url["host"], url["port"]


def check_proxy(proxy: Fragment, layers: list[Fragment], where: str, problems: Problems) -> None:
    """`proxy` is the result of merging `layers`, of which the agent's own is the last."""
    where = f"{where}.network.upstream_proxy"
    given = {**proxy.get("url", {}), **proxy}
    if "url" not in proxy and any(proxy.values()):
        problems.add(where, "it has no url. Add one")
    if "password" in given and "username" not in given:
        problems.add(where, "it has a password but no username. Add one")
    *lower, own = (layer.get("network", {}).get("upstream_proxy", {}) for layer in layers)
    is_password_inherited = "password" in proxy and "password" not in own
    if is_password_inherited and "url" in proxy and not any("url" in layer for layer in lower):
        problems.add(
            f"{where}.url",
            "the agent names this proxy, but the password comes from a lower layer, which names no proxy for it. "
            "Give url and password together, on the agent or in that layer",
        )


def take_password(settings: Fragment) -> dict[str, str]:
    """Take the password out of `settings` and return it. Also move a username out of the URL."""
    proxy = settings["network"]["upstream_proxy"]
    url = dict(proxy.get("url", {}))
    proxy = {**{key: url.pop(key) for key in LOGIN if key in url}, **proxy, **({"url": url} if url else {})}
    password = proxy.pop("password", None)
    settings["network"] = {**settings["network"], "upstream_proxy": proxy}
    return {key_name("upstream_proxy", url["host"]): password} if password and url else {}
