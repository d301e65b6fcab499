---
ansible_user: admin
