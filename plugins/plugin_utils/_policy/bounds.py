"""How large a policy may be. Each bound is far above real use, and is checked before the work that it spares."""

from __future__ import annotations

# On one host.
MOST_AGENTS = 250
# In one variable, once its anchors are spelt out.
MOST_VALUES = 1_000_000
LONGEST_LIST = 10_000
# For one agent, with its defaults and presets.
MOST_RULES = 10_000
MOST_CODE_FILES = 200_000
MOST_CODE_BYTES = 4 << 30
# Likewise. A launch holds two descriptors for each, of the 1,024 that a process may have by default.
MOST_PATHS = 400
