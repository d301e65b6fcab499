---
# The stop playbook cannot reach a laptop that is away. From its next pull, it keeps the agents listed here stopped, or [all].
agents_to_stop: []
