---
# It has no provider of its own: list one of the *-api presets with it.
command: [qwen]
install:
  npm: "@qwen-code/qwen-code"
  node: ">=22"
environment:
  QWEN_SANDBOX: "false"
  # The warning says that there is no sandbox.
  QWEN_CODE_SUPPRESS_YOLO_WARNING: "1"
files:
  instructions: [~/.agents/skills, ~/.qwen/QWEN.md, ~/.qwen/agents, ~/.qwen/commands, ~/.qwen/rules, ~/.qwen/skills]
  config_fallback:
    /etc/qwen-code/settings.json: QWEN_CODE_SYSTEM_SETTINGS_PATH
  config:
    /etc/qwen-code/settings.json:
      # Without this key it tries to rewrite the file.
      $version: 4
      general: {enableAutoUpdate: false}
      privacy: {usageStatisticsEnabled: false}
      # Its own copy is not executable, and it cannot change that in a read-only install.
      tools: {useBuiltinRipgrep: false}
briefing:
  files:
    # It has no machine-wide instructions.
    ~/.qwen/extensions/agent-sandbox/qwen-extension.json: {name: agent-sandbox, version: 1.0.0}
    ~/.qwen/extensions/agent-sandbox/QWEN.md: "@briefing@"
credentials:
  ANTHROPIC_API_KEY:
    with_key:
      files:
        config:
          /etc/qwen-code/settings.json:
            security: {auth: {selectedType: anthropic}}
  OPENAI_API_KEY:
    with_key:
      files:
        config:
          /etc/qwen-code/settings.json:
            security: {auth: {selectedType: openai}}
