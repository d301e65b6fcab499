---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: Deploys, proves and removes agents on Linux, with file grants, limits, listed hosts and brokered API keys.
  0.2.0:
    changes:
      release_summary: Policies and hosts of 0.1.0 keep working. Install this release, and deploy.
      major_changes:
        - People run agents in their own checkouts, with presets for Claude Code, Codex, Gemini CLI and Aider.
        - The playbooks ``report``, ``stop`` and ``resume``. Each host proves itself daily and after a boot.
        - "``isolation`` offers chroot, nspawn, Docker, Podman and a virtual machine."
        - Backends for macOS and Windows, which have run only against fakes.
      minor_changes:
        - The keys ``limits.disk``, ``files.config`` and ``gpu``.
        - A JSON Schema of the policy, and a Molecule example.
