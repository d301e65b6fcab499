---
credentials:
  ANTHROPIC_API_KEY:
    upstream: https://api.anthropic.com
    header: x-api-key
    url_variable: ANTHROPIC_BASE_URL
    without_key:
      network:
        allow: [api.anthropic.com]
