---
command: [claude]
install:
  npm: "@anthropic-ai/claude-code"
  node: ">=18"
environment:
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  # On a Mac this stands for its own temporary folder.
  CLAUDE_CODE_TMPDIR: /tmp
  DISABLE_UPDATES: "1"
files:
  instructions:
    - ~/.claude/CLAUDE.md
    - ~/.claude/agents
    - ~/.claude/commands
    - ~/.claude/output-styles
    - ~/.claude/rules
    - ~/.claude/skills
  config_fallback:
    /etc/claude-code/.claude/rules/agent-sandbox.md: ~/.claude/rules/agent-sandbox.md
    /etc/claude-code/managed-settings.json: ~/.claude/settings.json
  config:
    /etc/claude-code/managed-settings.json:
      # Its own sandbox needs namespaces, which it cannot make in this one.
      sandbox: {enabled: false}
network:
  needless: [downloads.claude.ai, github.com]
briefing:
  files:
    # A machine-wide rule, which it reads besides the company's and the user's CLAUDE.md.
    /etc/claude-code/.claude/rules/agent-sandbox.md: "@briefing@"
credentials:
  ANTHROPIC_API_KEY:
    upstream: https://api.anthropic.com
    header: x-api-key
    url_variable: ANTHROPIC_BASE_URL
    # With ANTHROPIC_API_KEY set, the first interactive start checks two hosts directly, and exits.
    placeholder_variable: ANTHROPIC_AUTH_TOKEN
    with_key:
      files:
        config:
          /etc/claude-code/managed-settings.json:
            # That check goes to the API directly, so every WebFetch would fail.
            skipWebFetchPreflight: true
    without_key:
      network:
        allow: [api.anthropic.com, claude.ai, platform.claude.com]
logins:
  CLAUDE_LOGIN:
    unless: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_OAUTH_TOKEN, CLAUDE_CODE_OAUTH_REFRESH_TOKEN]
    token_url: https://platform.claude.com/v1/oauth/token
    revoke_url: https://platform.claude.com/v1/oauth/token/revoke
    # A sign-in with a Console account.
    key_url: https://api.anthropic.com/api/oauth/claude_cli/create_api_key
    key_field: raw_key
    key_header: x-api-key
    allow: ["https://api.anthropic.com/*"]
    public:
      - GET,HEAD https://api.anthropic.com/api/hello
      - GET https://api.anthropic.com/api/web/domain_info
      - GET,HEAD https://platform.claude.com/v1/oauth/hello
    deny:
      - claude.ai
      - console.anthropic.com
      - https://api.anthropic.com/*/authorize*
      - https://api.anthropic.com/*api_key*
      - https://api.anthropic.com/*oauth/token*
    prefixes: [sk-ant-api03-, sk-ant-oat01-, sk-ant-ort01-]
    account: [account.uuid, organization.uuid]
    account_name: account.email_address
    files:
      # Its backups of the next file.
      ~/.claude/backups/*: {}
      ~/.claude.json:
        api_key: primaryApiKey
        account.uuid: oauthAccount.accountUuid
        account.email_address: oauthAccount.emailAddress
        organization.uuid: oauthAccount.organizationUuid
      ~/.claude/.credentials.json:
        access_token: claudeAiOauth.accessToken
        refresh_token: claudeAiOauth.refreshToken
        account.uuid: claudeAiOauth.accountUuid
        organization.uuid: claudeAiOauth.organizationUuid
