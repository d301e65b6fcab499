---
- name: Give the hosts something to protect
  hosts: all
  gather_facts: false
  tasks:
    - name: Make people's folders and files
      ansible.builtin.shell: |
        set -eu
        cd /srv
        mkdir -p public/nested private work/conf/keys open "réad 'a\" b %n \$x {c,d}* \\e:f"
        for folder in *; do echo "content" >"$folder/file"; done
        echo key >work/conf/keys/id
        echo password >work/conf/.env
        echo diary >/home/alice/diary
        echo setting >/etc/company.conf
        chmod 755 /home/alice
        chmod 777 open public/nested
        chmod 666 public/file
        chmod -R go= private
        chown -R alice: private work
        ln -s /srv/open shortcut
      changed_when: true
