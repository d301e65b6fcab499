---
# `molecule test` uses this inventory. It is beside hosts.yml, so it gets the same group_vars and code, but it contains
# none of your real hosts.
# If your policy is in the variables of a group, put this host in that group.
all:
  hosts:
    test-host:
      ansible_host: "{{ lookup('ansible.builtin.env', 'TEST_HOST') or undef('Set TEST_HOST to a throw-away host.') }}"
      ansible_pipelining: true
