---
network:
  # Downloads.
  allow:
    - codeload.github.com
    - objects.githubusercontent.com
    - raw.githubusercontent.com
    - release-assets.githubusercontent.com
credentials:
  GITHUB_TOKEN:
    upstream: https://api.github.com
    url_variable: GITHUB_API_URL
    with_key:
      environment: {GITHUB_GRAPHQL_URL: "@url:GITHUB_TOKEN@/graphql"}
  GITHUB_GIT_TOKEN:
    value_from: GITHUB_TOKEN
    upstream: https://github.com
    username: x-access-token
    git: true
    without_key:
      network:
        allow: [github.com, api.github.com]
