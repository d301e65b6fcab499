from __future__ import annotations

from hypothesis import HealthCheck, settings

# The same examples on every run and every machine, however busy.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
