---
environment:
  OLLAMA_API_BASE: http://127.0.0.1:11434
  OLLAMA_HOST: 127.0.0.1:11434
network:
  host_ports: [11434]
