#!/bin/sh
exec python3 agent.py "$@"
