---
# The tests install the collection and deploy it themselves, as a new user would.
scenario:
  test_sequence: [destroy, create, verify, destroy]
