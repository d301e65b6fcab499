# shellcheck shell=sh
# agent-sandbox as an agent finds it in its sandbox. It is a POSIX shell script, since an image need not have Python.
# It has the agent's own rights: it asks the instance's gateway about hosts, and reads its own mounts for paths.
ask='ask the user to have the administrator'

fail() {
    printf 'agent-sandbox: %s\n' "$1" >&2
    exit 1
}

usage() {
    printf '%s\n' "This is the sandbox of $agent. Two commands work in it, and take no options:" \
        '  agent-sandbox why TARGET   the rule for a host, HOST:PORT, URL, "METHOD URL" or /path, and what to ask for' \
        '  agent-sandbox denials      the hosts and requests that were refused lately, and what to ask for'
}

has() {
    command -v "$1" >/dev/null 2>&1
}

# Sends standard input to the gateway, with whichever program is at hand.
exchange() {
    if has bash; then
        BASH_ENV='' bash -c 'exec 3<>"/dev/tcp/127.0.0.1/$0" && cat >&3 && cat <&3' "$port"
    elif has python3; then
        python3 -ISc 'import socket, sys
gateway = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
gateway.sendall(sys.stdin.buffer.read())
sys.stdout.buffer.write(gateway.makefile("rb").read())' "$port"
    elif has nc; then
        nc 127.0.0.1 "$port"
    else
        busybox nc 127.0.0.1 "$port"
    fi
}

ask_gateway() {
    printf 'GET %s HTTP/1.0\r\n\r\n' "$1" | exchange | {
        read -r _ status _ || fail 'the gateway does not answer, or there is no bash, python3 or nc to ask it with.'
        # The headers end at a line that holds only a carriage return.
        while read -r line && [ "${#line}" -gt 1 ]; do :; done
        [ "$status" != 400 ] || exec >&2
        while IFS= read -r line; do printf '%s\n' "$line"; done
        [ "$status" = 200 ]
    }
}

# Sets $existing to the deepest part of the path that exists, without links, and $path to the whole.
resolve() {
    existing=$1 missing=''
    while [ ! -e "${existing:-/}" ]; do
        missing=/${existing##*/}$missing existing=${existing%/*}
    done
    case $missing/ in */../*) fail 'give that path without "..".' ;; esac
    existing=$(readlink -f "${existing:-/}") || fail 'that path cannot be resolved.'
    path=${existing%/}$missing
    path=${path:-/}
}

# Sets $point, $source and $options from the mount that holds $existing. The kernel escapes spaces and backslashes.
find_mount() {
    point='' source='' options=''
    while read -r _ _ _ each_source each each_options rest; do
        case $rest in *'- fuse.agent-sandbox '*) each_options=$each_options,served ;; esac
        case $each in *\\*) each=$(printf '%s\n' "$each" | sed 's/\\040/ /g; s/\\134/\\/g') ;; esac
        case $existing/ in "${each%/}"/*)
            [ "${#each}" -lt "${#point}" ] || point=$each source=$each_source options=$each_options ;;
        esac
    done </proc/self/mountinfo
}

verdict() {
    printf '%s  %s  %s\n' "$path" "$1" "$2"
    [ -z "$3" ] || printf '%s\n' "$3"
    case $1 in read | write) exit 0 ;; esac
    exit 1
}

# Masks in a share that FUSE serves are not among the sandbox's mounts. They are root's, empty and read-only.
find_served_mask() {
    case $(stat -c '%u %a %s' -- "$existing" 2>/dev/null) in
        '0 444 0' | '0 555 40') point=$existing source=/$empty_file ;;
    esac
}

explain_path() {
    resolve "$1"
    find_mount
    case $options in *,served) find_served_mask ;; esac
    case $source in */"$empty_file" | */"$empty_folder")
        verdict hidden "files.hide, or a mask of the sandbox's own: $point" \
            'It is hidden on purpose, and reads as empty. Tell the user, and do without it.' ;;
    esac
    grant="$ask add it to files.read or files.write, or to files.personal if it is in the user's home."
    case $(key_of "$point"),$options, in
        files.write,*) verdict write "files.write: $point" ;;
        files.read,*) verdict read "files.read: $point" "To change it: $ask add it to files.write." ;;
        files.config,*) verdict read "files.config: $point" ;;
        ,rw,*idmapped,* | ,rw,*served,) verdict write "files.workspaces: the user shares $point with this run" ;;
        ,ro,*idmapped,* | ,ro,*served,) verdict read "the user shares $point with this run, read-only" ;;
    esac
    if [ -w "$existing" ]; then
        verdict write "its own $point, not the host's" "For the host's file: $grant"
    elif [ "$existing" != "$path" ] || [ ! -r "$path" ]; then
        verdict none 'not in files.read or files.write' "If the host has it: $grant"
    elif [ -d "$path" ] && [ "$point" = / ]; then
        verdict read "a folder of the sandbox's own, not the host's" "For the host's folder: $grant"
    fi
    verdict read 'part of the system that the sandbox shows'
}

# @settings@

command=${1:---help}
[ $# = 0 ] || shift
case $* in *[[:cntrl:]]*) fail 'an argument has a control character in it.' ;; esac
case $command in
    -h | --help) usage; exit ;;
    why) wanted=1 ;;
    denials) wanted=0 ;;
    *) fail "that command works only outside the sandbox, so ask the user to run it. Here, try --help." ;;
esac
# The answer always has the suggestions, so the command that works outside works here too.
for word; do
    shift
    case $word in
        --suggest) ;;
        -h | --help) usage; exit ;;
        -*) fail 'options work only outside the sandbox.' ;;
        *) set -- "$@" "$word" ;;
    esac
done
if [ $# = $((wanted + 1)) ]; then
    [ "$1" = "$agent" ] || fail "this is the sandbox of $agent, which can ask only about itself."
    shift
fi
[ $# = "$wanted" ] || fail "$(usage)"

case $command,$1 in
    denials,) ask_gateway /denials ;;
    why,/*) explain_path "$1" ;;
    why,. | why,.. | why,./* | why,../*) explain_path "$PWD/$1" ;;
    why,*' '*' '*://* | why,*://*' '*) fail 'a request has one space in it, like "POST https://host/path".' ;;
    why,*' '*://*) ask_gateway "/why/${1%% *}%20${1#* }" ;;
    why,*' '*) fail 'a host has no space in it. Start a path with / or ./' ;;
    *) ask_gateway "/why/$1" ;;
esac
