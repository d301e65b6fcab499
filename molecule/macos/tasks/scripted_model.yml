---
- name: Make a folder for the model's files
  ansible.builtin.tempfile:
    state: directory
  delegate_to: localhost
  become: false
  register: bundle

- name: Write the model's server, script and certificates
  ansible.builtin.command: "{{ real_machines }} bundle {{ bundle.path | quote }}"
  delegate_to: localhost
  become: false
  changed_when: true

- name: Pack them
  ansible.builtin.command:
    argv: [tar, -C, "{{ bundle.path }}", -cf, "{{ bundle.path }}/bundle.tar", mocks, ca.crt, site.pem, script.json]
  delegate_to: localhost
  become: false
  changed_when: true

- name: Copy them to the Mac
  ansible.builtin.copy:
    src: "{{ bundle.path }}/bundle.tar"
    dest: /Users/Shared/sandbox-model/
    mode: "0600"

- name: Delete the folder
  ansible.builtin.file:
    path: "{{ bundle.path }}"
    state: absent
  delegate_to: localhost
  become: false

- name: Trust the model's CA, and start its server
  ansible.builtin.shell: |
    set -e
    tar -xf bundle.tar
    touch records.jsonl
    cat ca.crt >>/etc/ssl/cert.pem
    /usr/bin/python3 -m mocks.providers </dev/null >server.log 2>&1 &
    echo $! >server.pid
  args:
    chdir: /Users/Shared/sandbox-model
  changed_when: true
