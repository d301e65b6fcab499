---
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION:
  module: win_sandbox_config
  version_added: 0.2.0
  author: The aiagent.sandbox developers (!UNKNOWN)
  extends_documentation_fragment: aiagent.sandbox.common.windows
  short_description: Write a Windows Sandbox file that shares nothing by default
  description:
    - Writes a C(.wsb) file with every setting in it, and enables the feature. It never restarts the host.
  options:
    path:
      description: The file, which ends in C(.wsb). Its folder must exist.
      type: str
      required: true
    command:
      description: A command line to run inside, at its start.
      type: str
    folders:
      description: The host's folders to share.
      type: list
      elements: dict
      default: []
      suboptions:
        host:
          description: The folder on the host.
          type: str
          required: true
        sandbox:
          description: Where it appears inside. By default, at the same path.
          type: str
        writable:
          description: Whether it can be changed from inside.
          type: bool
          default: false
    memory_mb:
      description: The memory of the sandbox in MB, at least 2048.
      type: int
      default: 4096
    networking:
      description: Give it the whole network, including private addresses and the host.
      type: bool
      default: false
    gpu:
      description: Share the GPU.
      type: bool
      default: false
    clipboard:
      description: Share the clipboard.
      type: bool
      default: false
    printers:
      description: Share the printers.
      type: bool
      default: false
    audio_input:
      description: Share the microphone.
      type: bool
      default: false
    video_input:
      description: Share the camera.
      type: bool
      default: false
    protected_client:
      description: Run its window in an AppContainer.
      type: bool
      default: true
    enable_feature:
      description: Enable the Windows Sandbox feature.
      type: bool
      default: true
    state:
      description: With V(absent), the file is deleted. The feature stays.
      type: str
      choices: [present, absent]
      default: present

EXAMPLES: |
  - name: Look at a download, offline
    aiagent.sandbox.win_sandbox_config:
      path: C:\Users\Public\Desktop\review.wsb
      folders: [{host: 'C:\incoming'}]

RETURN:
  changes:
    description: One line for each thing that was changed.
    type: list
    elements: str
    returned: always
  reboot_required:
    description: Whether the host must restart before the file can be opened.
    type: bool
    returned: success
  error_code:
    description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
    type: str
    returned: failure, unless Ansible itself rejected the task or lost the connection
    sample: failed
