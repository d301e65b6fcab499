"""Compiles `intercept`: a shell function with the name of the agent's command, which wins over anything on PATH."""

from __future__ import annotations

import shlex

from ....module_utils._model.layout import INSIDE_COMMAND, PROGRAM
from ....module_utils._model.resources import ResourceSpec
from ..._policy.intercept import intercepted_name
from ..._policy.load import Policy

# On Debian, only bash's login shells read /etc/profile.d, and neither shell has another folder for additions.
STARTUP_FILES = ("/etc/bash.bashrc", "/etc/zsh/zshenv")

# `_intercept` exits with 3 for the person's own command, and with 127 if they have none. The shell starts that command
# itself, so that it gets the very environment and signal settings that it had before.
POSIX_SCRIPT = """\
# Written by aiagent.sandbox. In a workspace, `{name}` starts the confined agent {agent}.
case $- in *i*) ;; *) return 0 ;; esac
[ -n "${{BASH_VERSION-}}${{ZSH_VERSION-}}" ] || return 0
function {name} {{
    # A shell can outlast this file. In a sandbox, the command is confined already.
    if [ ! -e {path} ] || [ -e {inside} ]; then
        command {name} "$@"
        return
    fi
    {program} _intercept {agent} {name} {workspaces}
    case $? in
        3) command {name} "$@" ;;
        127) return 127 ;;
        *) {program} run {agent} "$@" ;;
    esac
}}
"""
FISH_SCRIPT = """\
# Written by aiagent.sandbox. In a workspace, `{name}` starts the confined agent {agent}.
if status is-interactive
    function {name}
        # A shell can outlast this file. In a sandbox, the command is confined already.
        if not test -e {path}; or test -e {inside}
            command {name} $argv
            return
        end
        {program} _intercept {agent} {name} {workspaces}
        switch $status
            case 3
                command {name} $argv
            case 127
                return 127
            case '*'
                {program} run {agent} $argv
        end
    end
end
"""


def fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def intercept_resources(policy: Policy) -> list[ResourceSpec]:
    if not (name := intercepted_name(policy.settings)):
        return []
    profile = f"/etc/profile.d/agent-sandbox-{policy.name}.sh"
    scripts = (
        (profile, POSIX_SCRIPT, shlex.quote),
        (f"/etc/fish/conf.d/agent-sandbox-{policy.name}.fish", FISH_SCRIPT, fish_quote),
    )
    specs: list[ResourceSpec] = []
    for path, template, quote in scripts:
        workspaces = " ".join(map(quote, policy.settings["files"]["workspaces"]))
        content = template.format(
            name=name, agent=policy.name, path=path, workspaces=workspaces, inside=INSIDE_COMMAND, program=PROGRAM
        )
        specs.append({"kind": "guest_file", "path": path, "content": content})
    line = f"if [ -r {profile} ]; then . {profile}; fi  # aiagent.sandbox"
    return specs + [{"kind": "line", "path": path, "content": line} for path in STARTUP_FILES]
