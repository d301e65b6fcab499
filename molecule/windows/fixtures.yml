---
# The scenario wine runs this too.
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
