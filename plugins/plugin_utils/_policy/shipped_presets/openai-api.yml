---
credentials:
  OPENAI_API_KEY:
    upstream: https://api.openai.com/v1
    url_variable: OPENAI_BASE_URL
    without_key:
      network:
        allow: [api.openai.com]
