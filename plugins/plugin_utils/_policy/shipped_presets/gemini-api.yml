---
credentials:
  GEMINI_API_KEY:
    upstream: https://generativelanguage.googleapis.com
    header: x-goog-api-key
    url_variable: GOOGLE_GEMINI_BASE_URL
    without_key:
      network:
        allow: [generativelanguage.googleapis.com]
