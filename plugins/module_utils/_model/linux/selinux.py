"""The SELinux contexts in which our processes can run."""

from __future__ import annotations

# Where Red Hat's policy runs a service that has no policy of its own.
UNCONFINED_SERVICE = "system_u:system_r:unconfined_service_t:s0"
# Where both that and the reference policy run an ordinary login.
UNCONFINED_LOGIN = "unconfined_u:unconfined_r:unconfined_t:s0"
