#compdef agent-sandbox
# Managed by aiagent.sandbox. Edits are undone by the next run.

local -a verbs=(
  "run:run an agent's command in its sandbox"
  "exec:run any command in an agent's sandbox"
  'forward:show a port of your running agent at localhost'
  'accept:review files that tools run by themselves'
  'runs:list the runs in this checkout'
  'diff:show what a run changed'
  'undo:put the checkout back as it was before a run'
  'list:list the agents'
  "status:show agents' state, grants and last proof"
  "verify:prove agents' boundaries"
  "logs:show the output of an agent's service"
  'denials:show what an agent was refused'
  'why:name the rule that decides a host or a path'
  'key:set, list or remove your own keys'
  'allow:open a host for your own runs'
  'usage:show requests, tokens and budgets'
  'audit:show who ran what'
  'stop:end agents, and keep them from starting'
  'resume:let stopped agents start again'
)
if ((CURRENT == 2)); then
  _describe command verbs
  return
fi

local json='--json[print JSON]' all='--all[every agent]'
local agent=":agent:(${(f)$(agent-sandbox _names 2>/dev/null)})"
shift words
((CURRENT--))
local checkout='--checkout[run unattended in this folder]:folder:_files -/'
if [[ $words[1] == (run|exec) && $words[2] == --checkout ]] && ((CURRENT > 3)); then
  words[2,3]=()
  ((CURRENT -= 2))
fi
case $words[1] in
  run) _arguments $checkout "1$agent" '*::argument:_files' ;;
  exec)
    if ((CURRENT > 3)); then
      shift 3 words
      ((CURRENT -= 3))
      _normal
    else
      _arguments $checkout "1$agent" '2:separator:(--)'
    fi
    ;;
  forward) _arguments "1$agent" '2:port, or port and host port:' ;;
  accept) _arguments $json '--list[only name what is waiting]' "--discard[drop the agent's versions]" \
    '--yes[do not ask]' '*:path:_files' ;;
  list | runs) _arguments $json ;;
  diff) _arguments $json '--summary[only name the files]' '*:run or path:_files' ;;
  undo) _arguments $json '--yes[do not ask before discarding later changes]' '*:run or path:_files' ;;
  status | verify) _arguments $json "*$agent" ;;
  logs) _arguments $json '--lines[how many of the last lines]:count:' '--follow[go on showing new lines]' "1$agent" ;;
  denials) _arguments $json '--suggest[print the policy that would allow them]' \
    '--since[how far back]:time:' "1$agent" ;;
  why) _arguments $json "1$agent" '2:host or path:_files' ;;
  key) case $words[2] in
    set) _arguments $json '--command[a command that prints the key]:command:' '--every[how often to run it]:time:' \
      '1:action:(set)' "2$agent" '3:variable:()' ;;
    list) _arguments $json '1:action:(list)' "*$agent" ;;
    *) _arguments $json '1:action:(set list remove)' "2$agent" '3:variable:()' ;;
  esac ;;
  allow) _arguments $json '--for[for how long]:time:' '--revoke[take an approval back]' '--list[show approvals]' \
    "1$agent" '2:host:()' ;;
  audit) _arguments $json '--since[from when]:time:' '--set-aside[move damaged records aside]' \
    '--format[print one event a line]:format:(ocsf)' '--cursor-file[print only what is new]:file:_files' "*$agent" ;;
  usage) _arguments $json '--days[how many days]:days:' "*$agent" ;;
  stop) _arguments $json $all '--reason[why, for the record]:text:' "*$agent" ;;
  resume) _arguments $json $all "*$agent" ;;
esac
