---
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION:
  module: win_agent_user
  version_added: 0.2.0
  author: The aiagent.sandbox developers (!UNKNOWN)
  extends_documentation_fragment: aiagent.sandbox.common.windows
  short_description: Manage a local Windows account for an agent
  description:
    - The account is in no group, has a random password that nobody is told, and may sign in only as a batch job.
    - An account that this collection did not make is never changed.
  options:
    name:
      description: Up to 20 letters, digits, C(_), C(.) and C(-).
      type: str
      required: true
    state:
      description: With V(absent), its profile and rights go too.
      type: str
      choices: [present, absent]
      default: present

EXAMPLES: |
  - name: Make an account for a scheduled task with the logon type S4U
    aiagent.sandbox.win_agent_user:
      name: triage

RETURN:
  changes:
    description: One line for each thing that was changed.
    type: list
    elements: str
    returned: always
  sid:
    description: The account's SID.
    type: str
    returned: when the account exists
  error_code:
    description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
    type: str
    returned: failure, unless Ansible itself rejected the task or lost the connection
    sample: failed
