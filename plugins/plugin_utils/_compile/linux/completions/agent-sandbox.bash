# Managed by aiagent.sandbox. Edits are undone by the next run.

_agent_sandbox() {
  local command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]} options=--json
  local index given=0 most=1
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    options='run exec forward accept runs diff undo key allow usage audit'
    options+=' list status verify logs denials why stop resume --help'
    mapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")
    return
  fi
  if [[ $command == @(run|exec) && ${COMP_WORDS[2]} == --checkout && $COMP_CWORD -gt 2 ]]; then
    if ((COMP_CWORD == 3)); then
      mapfile -t COMPREPLY < <(compgen -d -- "$word")
      return
    fi
    local -a all=("${COMP_WORDS[@]}")
    local COMP_WORDS=("${all[@]:0:2}" "${all[@]:4}") COMP_CWORD=$((COMP_CWORD - 2))
  fi
  case $command,${COMP_WORDS[COMP_CWORD - 1]} in
    audit,--format) mapfile -t COMPREPLY < <(compgen -W ocsf -- "$word"); return ;;
    audit,--cursor-file) mapfile -t COMPREPLY < <(compgen -f -- "$word"); return ;;
  esac
  case $command in
    run | exec) ((COMP_CWORD == 2)) && options=--checkout || options= ;;
    forward) options= ;;
    accept) most=0 options+=' --list --discard --yes' ;;
    list | runs) most=0 ;;
    diff) most=0 options+=' --summary' ;;
    undo) most=0 options+=' --yes' ;;
    status | verify) most=$COMP_CWORD ;;
    usage) most=$COMP_CWORD options+=' --days' ;;
    audit) most=$COMP_CWORD options+=' --since --format --cursor-file --set-aside' ;;
    stop) most=$COMP_CWORD options+=' --all --reason' ;;
    resume) most=$COMP_CWORD options+=' --all' ;;
    logs) options+=' --lines --follow' ;;
    denials) options+=' --suggest --since' ;;
    why) ;;
    key)
      if ((COMP_CWORD == 2)); then
        mapfile -t COMPREPLY < <(compgen -W 'set list remove' -- "$word")
        return
      fi
      most=2
      [[ ${COMP_WORDS[2]} != list ]] || most=$COMP_CWORD
      [[ ${COMP_WORDS[2]} != set ]] || options+=' --command --every'
      ;;
    allow) options+=' --for --revoke --list' ;;
    *) return ;;
  esac
  for ((index = 2; index < COMP_CWORD; index++)); do
    case ${COMP_WORDS[index]} in
      -n | --lines | --since | --format | --cursor-file | --days | --command | --every | --for | --reason)
        ((++index < COMP_CWORD)) || return 0 ;;
      -*) ;;
      *) ((++given)) ;;
    esac
  done
  if [[ $command == exec && $COMP_CWORD == 3 && $word != [!-]* ]]; then
    COMPREPLY=(--)
  elif [[ $command == exec && $COMP_CWORD -gt 2 && $given == 1 ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$word")
  elif [[ $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")
  elif ((given < most)); then
    mapfile -t COMPREPLY < <(compgen -W "$(agent-sandbox _names 2>/dev/null)" -- "$word")
  elif [[ $command == @(run|exec|accept|why|diff|undo) ]]; then
    compopt -o default
  fi
}

complete -F _agent_sandbox agent-sandbox
