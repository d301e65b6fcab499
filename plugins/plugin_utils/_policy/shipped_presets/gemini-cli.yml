---
command: [gemini]
install:
  npm: "@google/gemini-cli"
  node: ">=20"
environment:
  GEMINI_SANDBOX: "false"
  GEMINI_CLI_TRUST_WORKSPACE: "true"
files:
  instructions: [~/.agents/skills, ~/.gemini/GEMINI.md, ~/.gemini/agents, ~/.gemini/commands, ~/.gemini/skills]
  config_fallback:
    /etc/gemini-cli/settings.json: GEMINI_CLI_SYSTEM_SETTINGS_PATH
  config:
    /etc/gemini-cli/settings.json:
      general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
      privacy: {usageStatisticsEnabled: false}
briefing:
  files:
    # It has no machine-wide instructions, and would ask at each start whether to trust an extra folder.
    ~/.gemini/extensions/agent-sandbox/gemini-extension.json: {name: agent-sandbox, version: 1.0.0}
    ~/.gemini/extensions/agent-sandbox/GEMINI.md: "@briefing@"
credentials:
  GEMINI_API_KEY:
    upstream: https://generativelanguage.googleapis.com
    header: x-goog-api-key
    url_variable: GOOGLE_GEMINI_BASE_URL
    with_key:
      files:
        config:
          /etc/gemini-cli/settings.json:
            security: {auth: {selectedType: gemini-api-key}}
    without_key:
      # The person's browser cannot reach a port in the sandbox, so the login takes a pasted code.
      environment: {NO_BROWSER: "true"}
      network:
        allow:
          - accounts.google.com
          - cloudcode-pa.googleapis.com
          - generativelanguage.googleapis.com
          - oauth2.googleapis.com
          - www.googleapis.com
logins:
  GEMINI_LOGIN:
    unless: [GEMINI_API_KEY, GOOGLE_API_KEY, GOOGLE_APPLICATION_CREDENTIALS, GOOGLE_CLOUD_ACCESS_TOKEN]
    token_url: https://oauth2.googleapis.com/token
    revoke_url: https://oauth2.googleapis.com/revoke
    # The token opens all of the person's Google Cloud, so it goes only where the tool needs it.
    allow:
      - GET,POST https://cloudcode-pa.googleapis.com/v1internal*
      - POST https://oauth2.googleapis.com/tokeninfo
      - GET https://www.googleapis.com/oauth2/v2/userinfo
    deny: [accounts.google.com, generativelanguage.googleapis.com, oauth2.mtls.googleapis.com]
    prefixes: [1//, ya29.]
    account: [id_token.sub]
    account_name: id_token.email
    files:
      ~/.gemini/oauth_creds.json: {access_token: access_token, refresh_token: refresh_token, id_token: id_token}
