---
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION:
  module: win_host_program
  version_added: 0.2.0
  author: The aiagent.sandbox developers (!UNKNOWN)
  extends_documentation_fragment: aiagent.sandbox.common.windows
  short_description: Internal to the collection's actions
  description:
    - Has the C(agent-sandbox) program on a Windows host do what Python modules do elsewhere.
    - Do not call it yourself. Its options and results change with any release.
  options:
    request:
      description: The call, as JSON in base64.
      type: str
      required: true
    sent:
      description: A folder on the host with the program, and perhaps a Python, from the controller.
      type: str

EXAMPLES: |
  - name: Use the deploy action instead
    aiagent.sandbox.deploy:

RETURN:
  answer:
    description: The program's result, as JSON.
    type: str
    returned: success
