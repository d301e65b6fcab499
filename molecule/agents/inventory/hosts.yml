---
all:
  vars:
    lab_key: real-k3y-scripted
    sandbox_defaults:
      users: [alice, "%developers"]
      files:
        workspaces: [~/src]
  children:
    coding_agents:
      hosts:
        agents-codex:
          lab_image: codex
          sandbox_agents:
            codex: {presets: [codex], credentials: {OPENAI_API_KEY: "{{ lab_key }}"}}
            keyless: {presets: [codex]}
            unkept: {presets: [codex], logins: {CODEX_LOGIN: false}}
        agents-gemini:
          lab_image: gemini-cli
          sandbox_agents:
            gemini: {presets: [gemini-cli], credentials: {GEMINI_API_KEY: "{{ lab_key }}"}}
            keyless: {presets: [gemini-cli]}
            unkept: {presets: [gemini-cli], logins: {GEMINI_LOGIN: false}}
        agents-aider:
          lab_image: aider
          sandbox_agents:
            aider: {presets: [aider, openai-api], credentials: {OPENAI_API_KEY: "{{ lab_key }}"}}
            keyless: {presets: [aider, openai-api]}
            providers:
              presets: [aider, anthropic-api, gemini-api]
              credentials: {ANTHROPIC_API_KEY: "{{ lab_key }}", GEMINI_API_KEY: "{{ lab_key }}"}
        agents-node:
          lab_image: new-node
          lab_tools: [copilot-cli, openclaw, opencode, qwen-code]
          sandbox_agents:
            copilot: {presets: [copilot-cli, anthropic-api], credentials: {ANTHROPIC_API_KEY: "{{ lab_key }}"}}
            openclaw: {presets: [openclaw, anthropic-api], credentials: {ANTHROPIC_API_KEY: "{{ lab_key }}"}}
            opencode: {presets: [opencode, anthropic-api], credentials: {ANTHROPIC_API_KEY: "{{ lab_key }}"}}
            qwen: {presets: [qwen-code, openai-api], credentials: {OPENAI_API_KEY: "{{ lab_key }}"}}
            copilot-plan: {presets: [copilot-cli], credentials: {COPILOT_GITHUB_TOKEN: "{{ lab_key }}"}}
            copilot-openai: {presets: [copilot-cli, openai-api], credentials: {OPENAI_API_KEY: "{{ lab_key }}"}}
            qwen-anthropic: {presets: [qwen-code, anthropic-api], credentials: {ANTHROPIC_API_KEY: "{{ lab_key }}"}}
            opencode-others:
              presets: [opencode, gemini-api, openai-api]
              credentials: {GEMINI_API_KEY: "{{ lab_key }}", OPENAI_API_KEY: "{{ lab_key }}"}
            # As in docs/recipes.md, but told to serve every folder, so that only the sandbox limits it.
            handbook:
              command: [mcp-server-filesystem, /]
              inherit: false
              users: [alice]
              files: {read: [/opt/lab-packages]}
    subscriptions:
      hosts:
        agents-claude:
          lab_image: claude-code
          sandbox_agents:
            keyless: {presets: [claude-code]}
            unkept: {presets: [claude-code], logins: {CLAUDE_LOGIN: false}}
        agents-codex:
        agents-gemini:
    shells:
      hosts:
        agents-shells: {lab_image: shells, sandbox_agents: {helper: {}, hidden: {inherit: false}}}
    guards:
      hosts:
        agents-guard:
          lab_image: fetch-guard
          sandbox_agents:
            fetcher: {network: {allow: [listed.example, "*.docs.example", intranet.example]}}
