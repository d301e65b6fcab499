---
# The stop playbook cannot reach a laptop that is away. Name agents here, or all, and it acts on that at its next pull.
agents_to_stop: []
agents_to_resume: []
