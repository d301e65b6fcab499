---
- name: Complete the policy
  hosts: all
  gather_facts: false
  tasks:
    - name: Read what all agents share
      ansible.builtin.include_vars: policy.yml

    - name: Learn the digest of the image that was made
      ansible.builtin.stat:
        path: /srv/images/busybox.tar
        checksum_algorithm: sha256
        get_mime: false
      register: lab_tarball

- name: Deploy
  ansible.builtin.import_playbook: aiagent.sandbox.deploy
