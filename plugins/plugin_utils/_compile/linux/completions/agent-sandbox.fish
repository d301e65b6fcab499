# Managed by aiagent.sandbox. Edits are undone by the next run.

function __agent_sandbox_command_is
    set -l words (commandline -opc)
    contains -- "$words[2]" $argv
end

# Whether the command and that many operands lie before the cursor.
function __agent_sandbox_after --argument-names operands
    set -l words (commandline -opc)
    argparse --ignore-unknown n/lines= since= days= command= every= for= reason= checkout= -- $words 2>/dev/null
    and test (count (string match -v -- '-*' $argv)) -eq (math $operands + 2)
end

function __agent_sandbox_offer --argument-names condition
    complete -c agent-sandbox -n $condition $argv[2..]
end

complete -c agent-sandbox -f
__agent_sandbox_offer __fish_use_subcommand -a run -d "Run an agent's command in its sandbox"
__agent_sandbox_offer __fish_use_subcommand -a exec -d "Run any command in an agent's sandbox"
__agent_sandbox_offer __fish_use_subcommand -a forward -d 'Show a port of your running agent at localhost'
__agent_sandbox_offer __fish_use_subcommand -a accept -d 'Review files that tools run by themselves'
__agent_sandbox_offer __fish_use_subcommand -a runs -d 'List the runs in this checkout'
__agent_sandbox_offer __fish_use_subcommand -a diff -d 'Show what a run changed'
__agent_sandbox_offer __fish_use_subcommand -a undo -d 'Put the checkout back as it was before a run'
__agent_sandbox_offer __fish_use_subcommand -a list -d 'List the agents'
__agent_sandbox_offer __fish_use_subcommand -a status -d "Show agents' state, grants and last proof"
__agent_sandbox_offer __fish_use_subcommand -a verify -d "Prove agents' boundaries"
__agent_sandbox_offer __fish_use_subcommand -a logs -d "Show the output of an agent's service"
__agent_sandbox_offer __fish_use_subcommand -a denials -d 'Show what an agent was refused'
__agent_sandbox_offer __fish_use_subcommand -a why -d 'Name the rule that decides a host or a path'
__agent_sandbox_offer __fish_use_subcommand -a key -d 'Set, list or remove your own keys'
__agent_sandbox_offer __fish_use_subcommand -a allow -d 'Open a host for your own runs'
__agent_sandbox_offer __fish_use_subcommand -a usage -d 'Show requests, tokens and budgets'
__agent_sandbox_offer __fish_use_subcommand -a audit -d 'Show who ran what'
__agent_sandbox_offer __fish_use_subcommand -a stop -d 'End agents, and keep them from starting'
__agent_sandbox_offer __fish_use_subcommand -a resume -d 'Let stopped agents start again'

__agent_sandbox_offer '__agent_sandbox_command_is run exec forward logs denials why allow; and __agent_sandbox_after 0; or __agent_sandbox_command_is status verify usage audit stop resume' \
    -a '(agent-sandbox _names 2>/dev/null)' -d Agent
__agent_sandbox_offer '__agent_sandbox_command_is run exec why; and not __agent_sandbox_after 0' -F
__agent_sandbox_offer '__agent_sandbox_command_is exec; and __agent_sandbox_after 1' -a '(__fish_complete_command)'

__agent_sandbox_offer '__agent_sandbox_command_is list status verify logs denials why key allow usage audit stop resume' -l json -d 'Print JSON'
__agent_sandbox_offer '__agent_sandbox_command_is run exec; and __agent_sandbox_after 0' -l checkout -x -a '(__fish_complete_directories)' -d 'Run unattended in this folder'
__agent_sandbox_offer '__agent_sandbox_command_is logs' -l lines -x -d 'How many of the last lines'
__agent_sandbox_offer '__agent_sandbox_command_is logs' -l follow -d 'Go on showing new lines'
__agent_sandbox_offer '__agent_sandbox_command_is denials' -l suggest -d 'Print the policy that would allow them'
__agent_sandbox_offer '__agent_sandbox_command_is denials' -l since -x -d 'How far back'
__agent_sandbox_offer '__agent_sandbox_command_is key; and __agent_sandbox_after 0' -a 'set list remove'
__agent_sandbox_offer '__agent_sandbox_command_is key; and begin; __agent_sandbox_after 1; or __fish_seen_subcommand_from list; end' -a '(agent-sandbox _names 2>/dev/null)' -d Agent
__agent_sandbox_offer '__agent_sandbox_command_is key; and __fish_seen_subcommand_from set' -l command -x -d 'A command that prints the key'
__agent_sandbox_offer '__agent_sandbox_command_is key; and __fish_seen_subcommand_from set' -l every -x -d 'How often to run the command'
__agent_sandbox_offer '__agent_sandbox_command_is allow' -l for -x -d 'For how long'
__agent_sandbox_offer '__agent_sandbox_command_is allow' -l revoke -d 'Take an approval back'
__agent_sandbox_offer '__agent_sandbox_command_is allow' -l list -d 'Show approvals'
__agent_sandbox_offer '__agent_sandbox_command_is usage' -l days -x -d 'How many days'
__agent_sandbox_offer '__agent_sandbox_command_is audit' -l since -x -d 'From when'
__agent_sandbox_offer '__agent_sandbox_command_is audit' -l format -x -a ocsf -d 'Print one event a line'
__agent_sandbox_offer '__agent_sandbox_command_is audit' -l cursor-file -r -F -d 'Print only what is new'
__agent_sandbox_offer '__agent_sandbox_command_is audit' -l set-aside -d 'Move damaged records aside'
__agent_sandbox_offer '__agent_sandbox_command_is stop resume' -l all -d 'Every agent'
__agent_sandbox_offer '__agent_sandbox_command_is stop' -l reason -x -d 'Why, for the record'
__agent_sandbox_offer '__agent_sandbox_command_is accept' -F
__agent_sandbox_offer '__agent_sandbox_command_is accept' -l json -d 'Print JSON'
__agent_sandbox_offer '__agent_sandbox_command_is accept' -l list -d 'Only name what is waiting'
__agent_sandbox_offer '__agent_sandbox_command_is accept' -l discard -d "Drop the agent's versions"
__agent_sandbox_offer '__agent_sandbox_command_is accept' -l yes -d 'Do not ask'
__agent_sandbox_offer '__agent_sandbox_command_is runs diff undo' -l json -d 'Print JSON'
__agent_sandbox_offer '__agent_sandbox_command_is diff undo' -F
__agent_sandbox_offer '__agent_sandbox_command_is diff' -l summary -d 'Only name the files'
__agent_sandbox_offer '__agent_sandbox_command_is undo' -l yes -d 'Do not ask before discarding later changes'
