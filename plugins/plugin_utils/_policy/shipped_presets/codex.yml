---
command: [codex]
install:
  npm: "@openai/codex"
  node: ">=16"
files:
  instructions:
    - ~/.agents/skills
    - ~/.codex/AGENTS.md
    - ~/.codex/AGENTS.override.md
    - ~/.codex/agents
    - ~/.codex/prompts
    - ~/.codex/skills
  config_fallback:
    /etc/codex/config.toml: ~/.codex/config.toml
  config:
    /etc/codex/config.toml:
      # Its own sandbox needs namespaces. Without them every tool call fails, and it still exits with 0.
      sandbox_mode: danger-full-access
      check_for_update_on_startup: false
      analytics: {enabled: false}
      features: {plugins: false, daemon_auto_start: false}
network:
  needless: [raw.githubusercontent.com]
briefing:
  files:
    # Unlike developer_instructions in config.toml, this is added to what the user has set.
    /etc/codex/requirements.toml: {additional_developer_instructions: "@briefing@"}
credentials:
  OPENAI_API_KEY:
    upstream: https://api.openai.com/v1
    url_variable: OPENAI_BASE_URL
    with_key:
      files:
        config:
          # The built-in provider ignores OPENAI_BASE_URL, and asks for a login.
          /etc/codex/config.toml:
            model_provider: agent-sandbox
            model_providers:
              agent-sandbox:
                name: OpenAI, through the gateway
                base_url: "@url:OPENAI_API_KEY@"
                env_key: OPENAI_API_KEY
                wire_api: responses
    without_key:
      network:
        allow: [api.openai.com, auth.openai.com, chatgpt.com]
logins:
  CODEX_LOGIN:
    unless: [CODEX_ACCESS_TOKEN, CODEX_API_KEY, OPENAI_API_KEY]
    token_url: https://auth.openai.com/oauth/token
    revoke_url: https://auth.openai.com/oauth/revoke
    allow: ["https://api.openai.com/v1/*", "https://chatgpt.com/backend-api/*"]
    public:
      - POST https://auth.openai.com/api/accounts/deviceauth/token
      - POST https://auth.openai.com/api/accounts/deviceauth/usercode
    deny:
      - https://api.openai.com/*api_keys*
      - https://api.openai.com/*client_secrets*
      - https://api.openai.com/*service_accounts*
    prefixes: [sk-]
    account: [id_token.sub, "id_token.https://api.openai.com/auth.chatgpt_account_id"]
    account_name: id_token.email
    files:
      ~/.codex/auth.json:
        access_token: tokens.access_token
        refresh_token: tokens.refresh_token
        id_token: tokens.id_token
        api_key: OPENAI_API_KEY
