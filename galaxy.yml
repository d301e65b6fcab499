---
namespace: aiagent
name: sandbox
version: 0.3.0
readme: README.md
authors:
  - The aiagent.sandbox developers
description: Confine AI agents with one short policy, and have every host prove that the boundaries hold.
license:
  - GPL-3.0-or-later
tags: [security, linux, macos, windows, ai, sandbox, systemd, apparmor]
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - molecule
  - pyproject.toml
  - tests
