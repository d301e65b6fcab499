---
- name: Give the host something to protect
  hosts: all
  gather_facts: false
  vars:
    script: |
      foreach ($name in 'shown\file', 'work\keys\id', 'unlisted\file') {
          $null = New-Item -Force -Type File -Value content -Path "C:\fixtures\$name"
      }
  tasks:
    - name: Make folders that every account may write, as all under a drive's root are
      ansible.builtin.raw: powershell -NoProfile -EncodedCommand {{ script | b64encode(encoding='utf-16-le') }}
      changed_when: true

- name: Give the host a person, every shipped coding agent and the scripted model
  hosts: all
  gather_facts: false
  vars:
    script: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/prepare.ps1"
  tasks:
    - name: Write the script, with the model's server in it
      ansible.builtin.command:
        argv: [python, -m, tests.lab.windows.real_host, "{{ script }}"]
      delegate_to: localhost
      changed_when: true

    - name: Run it
      ansible.builtin.script:
        cmd: "{{ script | quote }}"
      changed_when: true
