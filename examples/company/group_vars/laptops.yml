---
# The stop playbook cannot reach a laptop that is offline. Instead, each laptop stops the agents listed here at its next
# pull, and keeps them stopped. Write [all] for every agent.
agents_to_stop: []
