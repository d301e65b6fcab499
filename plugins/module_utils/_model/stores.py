"""The stores that a host keeps for each person's gateway, and for the service's. See _state/stores.py."""

from __future__ import annotations

from typing import Any

# Root writes these, and sends their entries to the gateway.
PERSONAL_STORES = ("keys", "approvals", "logins")
# The gateway writes these itself.
GATEWAY_RECORDS = ("logins", "usage", "rejected", "activity")

# The entries of each of the PERSONAL_STORES.
PersonalSettings = dict[str, dict[str, Any]]
