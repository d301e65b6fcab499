---
# The model server itself. Its clients take ollama-api.
command: [ollama, serve]
environment:
  OLLAMA_HOST: 127.0.0.1:11434
  OLLAMA_MODELS: /sandbox/data/models
network:
  publish: [11434]
  needless: [ollama.com]
