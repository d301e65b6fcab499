"""Keeps programs that use Windows' TLS from failing because they cannot download a list of revoked certificates.

Windows fetches those lists without the proxy variables, so the agent's firewall refuses them. On other platforms these
programs check no revocation at all.
"""

from __future__ import annotations

from ..network import GIT_SETTINGS, git_setting

# The last place in which curl looks, so that a .curlrc in the agent's home wins.
CURL_SETTINGS = {"~/AppData/Roaming/_curlrc": "ssl-revoke-best-effort\n"}


def without_revocation_checks(environment: dict[str, str]) -> dict[str, str]:
    """Return the variables with the settings for cargo and git. What the policy sets itself stays in force."""
    for_git = [git_setting("http.schannelCheckRevoke", "false"), environment.get(GIT_SETTINGS, "")]
    return {"CARGO_HTTP_CHECK_REVOKE": "false", **environment, GIT_SETTINGS: " ".join(for_git).strip()}
