---
# Give it COPILOT_GITHUB_TOKEN for a Copilot plan, or list anthropic-api or openai-api with it.
command: [copilot]
install:
  npm: "@github/copilot"
  node: ">=18"
environment:
  COPILOT_AUTO_UPDATE: "false"
  COPILOT_GITHUB_TELEMETRY_DISABLED: "true"
files:
  instructions:
    - ~/.agents/skills
    - ~/.copilot/agents
    - ~/.copilot/copilot-instructions.md
    - ~/.copilot/instructions
    - ~/.copilot/skills
briefing:
  files:
    ~/.copilot-briefing/agent-sandbox.instructions.md: "@briefing@"
  environment: {COPILOT_CUSTOM_INSTRUCTIONS_DIRS: /sandbox/home/.copilot-briefing}
credentials:
  COPILOT_GITHUB_TOKEN:
    upstream: https://api.githubcopilot.com
    placeholder_variable: COPILOT_PLACEHOLDER
    with_key:
      environment:
        COPILOT_API_URL: "@upstream:COPILOT_GITHUB_TOKEN@"
        # It sends one token to both hosts, and ignores a token without GitHub's prefix.
        COPILOT_GITHUB_TOKEN: github_pat_@placeholder:COPILOT_GITHUB_TOKEN@_@placeholder:COPILOT_ACCOUNT_TOKEN@
      network:
        # It lists its releases even with updates off.
        needless: [api.github.com]
  # For the account's plan and the organisation's settings.
  COPILOT_ACCOUNT_TOKEN:
    value_from: COPILOT_GITHUB_TOKEN
    upstream: https://api.github.com/copilot_internal
  ANTHROPIC_API_KEY:
    with_key:
      environment:
        COPILOT_OFFLINE: "true"
        COPILOT_PROVIDER_API_KEY: "@placeholder:ANTHROPIC_API_KEY@"
        COPILOT_PROVIDER_BASE_URL: "@url:ANTHROPIC_API_KEY@"
        COPILOT_PROVIDER_TYPE: anthropic
  OPENAI_API_KEY:
    with_key:
      environment:
        COPILOT_OFFLINE: "true"
        COPILOT_PROVIDER_API_KEY: "@placeholder:OPENAI_API_KEY@"
        COPILOT_PROVIDER_BASE_URL: "@url:OPENAI_API_KEY@"
        COPILOT_PROVIDER_TYPE: openai
network:
  # That would give the agent a real, short-lived token.
  deny: ["https://api.github.com/copilot_internal/*token*"]
