---
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION:
  module: win_agent_firewall
  version_added: 0.2.0
  author: The aiagent.sandbox developers (!UNKNOWN)
  extends_documentation_fragment: aiagent.sandbox.common.windows
  short_description: Confine the network of one Windows account
  description:
    - Blocks all of the account's traffic but what is listed, whichever program it runs. Loopback is included.
    - Fails if Windows Firewall is off for a profile, or if Group Policy voids local rules.
    - A Windows service makes DNS lookups, so they are not blocked.
  options:
    user:
      description: A local account.
      type: str
      required: true
    allow:
      description: The networks that the account may connect to by TCP.
      type: list
      elements: dict
      default: []
      suboptions:
        network:
          description: An address, or a network in CIDR form.
          type: str
          required: true
        port:
          description: The TCP port.
          type: int
          default: 443
    host_ports:
      description: Ports on loopback that it may connect to.
      type: list
      elements: int
      default: []
    listen_ports:
      description: Ports on which it may accept connections from loopback.
      type: list
      elements: int
      default: []
    state:
      description: With V(absent), its rules and filters are removed.
      type: str
      choices: [present, absent]
      default: present

EXAMPLES: |
  - name: Let it reach one database and a local model
    aiagent.sandbox.win_agent_firewall:
      user: triage
      allow: [{network: 192.0.2.7, port: 5432}]
      host_ports: [11434]

RETURN:
  changes:
    description: One line for each thing that was changed.
    type: list
    elements: str
    returned: always
  error_code:
    description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
    type: str
    returned: failure, unless Ansible itself rejected the task or lost the connection
    sample: failed
