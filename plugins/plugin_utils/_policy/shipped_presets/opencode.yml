---
# It has no provider of its own: list one of the *-api presets with it.
command: [opencode]
install:
  npm: opencode-ai
  node: ">=18"
environment:
  OPENCODE_DISABLE_AUTOUPDATE: "true"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "true"
  # It then uses the list of models that it was built with.
  OPENCODE_DISABLE_MODELS_FETCH: "true"
files:
  instructions:
    - ~/.agents/skills
    - ~/.claude/CLAUDE.md
    - ~/.claude/skills
    - ~/.config/opencode/AGENTS.md
    - ~/.config/opencode/agents
    - ~/.config/opencode/commands
    - ~/.config/opencode/skills
  config_fallback:
    /etc/opencode/opencode.json: OPENCODE_CONFIG
  config:
    /etc/opencode/opencode.json:
      # Without this key it tries to rewrite the file.
      $schema: https://opencode.ai/config.json
      share: disabled
    # Without these two it asks the npm registry for its plugin library at every start.
    ~/.config/opencode/node_modules/.keep: "\n"
    ~/.config/opencode/package-lock.json:
      packages: {"": {dependencies: {"@opencode-ai/plugin": "*"}}}
briefing:
  files:
    ~/.config/opencode/agent-sandbox.md: "@briefing@"
    # Its lists of instructions are joined, so the project's own stay.
    /etc/opencode/opencode.json: {instructions: [~/.config/opencode/agent-sandbox.md]}
credentials:
  # Its URLs for these providers include the API's version.
  ANTHROPIC_API_KEY:
    with_key:
      files:
        config:
          /etc/opencode/opencode.json:
            provider: {anthropic: {options: {baseURL: "@url:ANTHROPIC_API_KEY@/v1"}}}
  GEMINI_API_KEY:
    with_key:
      environment: {GOOGLE_GENERATIVE_AI_API_KEY: "@placeholder:GEMINI_API_KEY@"}
      files:
        config:
          /etc/opencode/opencode.json:
            provider: {google: {options: {baseURL: "@url:GEMINI_API_KEY@/v1beta"}}}
