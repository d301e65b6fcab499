---
# It has no provider of its own: list one of the *-api presets with it.
command: [aider]
install:
  pip: aider-chat
  python: ">=3.10,<3.13"
environment:
  AIDER_ANALYTICS_DISABLE: "true"
  AIDER_CHECK_UPDATE: "false"
  AIDER_GITIGNORE: "false"
  AIDER_SHOW_RELEASE_NOTES: "false"
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
network:
  needless: [raw.githubusercontent.com]
briefing:
  files:
    /etc/aider/agent-sandbox.md: "@briefing@"
    /etc/aider/commands: "/read-only /etc/aider/agent-sandbox.md\n"
  # AIDER_READ would replace the user's own list of conventions.
  environment: {AIDER_LOAD: /etc/aider/commands}
credentials:
  # LiteLLM has names of its own for the providers' URLs.
  ANTHROPIC_API_KEY:
    with_key:
      environment: {ANTHROPIC_API_BASE: "@url:ANTHROPIC_API_KEY@"}
  GEMINI_API_KEY:
    with_key:
      environment: {GEMINI_API_BASE: "@url:GEMINI_API_KEY@/v1beta"}
  OPENAI_API_KEY:
    with_key:
      environment: {OPENAI_API_BASE: "@url:OPENAI_API_KEY@"}
