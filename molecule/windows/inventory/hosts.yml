---
# A throw-away Windows machine, such as a hosted CI runner.
all:
  hosts:
    windows:
      ansible_host: "{{ lookup('env', 'WINDOWS_HOST') }}"
      ansible_user: "{{ lookup('env', 'WINDOWS_USER') }}"
      ansible_password: "{{ lookup('env', 'WINDOWS_PASSWORD') }}"
      ansible_connection: winrm
      ansible_port: 5985
      ansible_winrm_transport: ntlm
      sandbox_windows_python: "{{ lookup('env', 'WINDOWS_PYTHON_ZIP') }}"
