#!/bin/sh
# hook.sh EVENT [CLIENT]: hand the client's JSON to the mount, print the answer, acknowledge it.
# It exits 0 except to wake a session, since another status can block the user's prompt.
exec 2>/dev/null
# Claude Code reads this file once, when a monitor starts, which may be before the box is known.
# So it gets a line at once, which loads the real exports before each command.
case $1:$CLAUDE_ENV_FILE in *\'*) ;; SessionStart:?*)
    echo "if [ -f '$CLAUDE_ENV_FILE.box' ]; then . '$CLAUDE_ENV_FILE.box'; fi" >>"$CLAUDE_ENV_FILE" &&
        CLAUDE_ENV_FILE=$CLAUDE_ENV_FILE.box
    ;;
esac
client=${2:-claude}
home=${MEMORYFS_HOME:-$HOME/.memoryfs}
case $home in \~/*) home=$HOME${home#?} ;; esac
door=${MEMORYFS_MOUNT:-$home/mnt}/.hook
[ "$MEMORYFS_DIR" ] && door=$MEMORYFS_DIR/.hook # A sandbox has only its box.
case $door in \~/*) door=$HOME${door#?} ;; esac

# Sets id to the conversation's: the first in the event, which is split at its double quotes.
find_id() {
    event=${event:-$(cat)} id='' key='' IFS='"'
    set -f
    for word in $event; do
        case $key$word in
        session_id | conversation_id) key=name ;;
        name: | 'name: ') key=colon ;;
        colon*) id=$word && break ;;
        *) key='' ;;
        esac
    done
    set +f
    unset IFS
    case $id in .* | *[!A-Za-z0-9_.:-]*) id='' ;; esac
}

# Prints the denial if a halt covers this session, and else fails. It needs no mount.
deny_if_halted() {
    set -- "$home"/halt-*
    [ -f "$1" ] || return
    find_id
    targets=''
    [ -f "$home/halt-all" ] || read -r targets <"$home/state/halt-targets/$id" ||
        targets=$(printf %s "$event" | memoryfs halt-targets "$client")
    for target in $targets all; do
        [ -f "$home/halt-$target" ] && while read -r name denial; do
            if [ "$name" = "$client" ]; then
                true >"$home/state/stopped-turns/$id"
                printf '%s\n' "$denial"
                return 0
            fi
        done <"$home/halt-$target"
    done
    return 1
}

# Succeeds if the mount would hold this hook up: a signal has stopped the server, or it hangs.
is_frozen() {
    read -r pid <"$home/state/pid" || return
    [ -f "$home/state/silent-$pid" ] && return
    # `read` makes a system call for each byte, and here the state comes within the first 50.
    while read -r field state _; do [ "$field" = State: ] && break; done <"/proc/$pid/status" &&
        [ "$state" = T ]
}

# Ends without an answer. The event is still read, or the client's write would fail.
pass() {
    cat >/dev/null
    exit 0
}

# Sets place to the JSON fields that name the linked worktree around this folder, if any.
find_worktree() {
    folder=$PWD
    until [ -z "$folder" ] || [ -e "$folder/.git" ]; do folder=${folder%/*}; done
    [ -f "$folder/.git" ] && read -r _ gitdir <"$folder/.git" &&
        case $folder$gitdir in
        *[\"\\[:cntrl:]]*) ;;
        *) place=", \"worktree\": \"$folder\", \"gitdir\": \"$gitdir\"" ;;
        esac
}

# Succeeds once for each word and session. It needs no mount.
is_first() {
    find_id
    marks=${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}/memoryfs-$1
    [ "$id" ] && mkdir "$marks-$id"
}

say_once() {
    is_first told && echo "{\"systemMessage\": \"memoryfs: this session gets no mail, because $1\"}"
}

start() {
    if [ "$MEMORYFS_DIR" ]; then
        [ "$CLAUDE_ENV_FILE" ] && echo 'export MAILBOX="$MEMORYFS_DIR"' >>"$CLAUDE_ENV_FILE"
        [ -f "$door" ] && { exchange; } 3<>"$door"
        [ "$line" ] || say_once "MEMORYFS_DIR is no mounted box, or another session holds it."
    elif ! command -v memoryfs >/dev/null; then
        say_once "memoryfs is not on PATH. Install it, then resume the session."
    elif ! printf %s "$event" | memoryfs session-start "$client"; then
        say_once "it could not be given a box. Run memoryfs doctor, then resume the session."
    fi
}

# An answer starts with a line for this script, so that having none costs no process.
exchange() {
    { # Each redirection costs a request to the server, and a locale costs `cat` a dozen files.
        printf '{"client": "%s", "pid": "%s", "woken": "%s"%s}\n' \
            "$client" "$CLAUDE_PID" "${MEMORYFS_WAKE_FROM:+yes}" "$place" &&
            if [ "$event" ]; then printf %s "$event"; else LC_ALL=C cat; fi
    } >&3 && read -r line <&3 && LC_ALL=C cat <&3 && echo ack >&3
}

# Waits until mail is due in the idle session, and sets prompt to the line that wakes it.
# It fails when the session ends or has a newer listener. $1 is the client's pid.
await_mail() {
    find_id
    bell=${door%/*}/.wakes/${id:-.none} tries=15
    until [ -f "$bell" ]; do # The session may be starting just now.
        [ $((tries -= 1)) -gt 0 ] && kill -0 "$1" && sleep 1 || return
    done
    until read -r prompt <"$bell"; do # The server has gone, and may come back.
        kill -0 "$1" && sleep 2 && { [ ! -f "$door" ] || [ -f "$bell" ]; } || return
    done
    [ "$prompt" ]
}

# Leaves a process that queues the wake. `codex exec` and `codex review` take no more prompts.
listen_for_codex() {
    grep -Eqxz 'exec|e|review' "/proc/$PPID/cmdline" && return
    { await_mail "$PPID" && exec codex queue --thread "$id" --message "$prompt"; } >/dev/null &
}

event='' line='' is_prompt='' place=''
case $1 in
*Prompt*) event=$(cat) is_prompt=yes ;;
SessionStart | SessionEnd | Stop | Interrupt) event=$(cat) ;;
Listen)
    event=$(cat)
    if [ "$client" != claude ]; then # A plugin of ours submits what this prints.
        await_mail "$PPID" && echo "$prompt"
    elif [ "$CLAUDE_CODE_ENTRYPOINT" = cli ] && await_mail "$CLAUDE_PID"; then
        echo "$prompt"
        exit 2 # This wakes Claude Code, which runs this hook in the background.
    fi
    exit 0
    ;;
PreToolUse)
    deny_if_halted && exit 0
    { is_frozen || [ ! -f "$door" ]; } && pass
    find_worktree
    { exchange; } 3<>"$door"
    exit 0
    ;;
Permit)
    event=$(cat)
    case $event in *'"message '* | *'"memory '* | *'"pager '*) printf %s "$event" | memoryfs permit ;; esac
    exit 0
    ;;
PostTool*) is_frozen && pass ;;
esac

if [ "$1" = SessionStart ]; then
    is_first started
    start
elif [ -f "$door" ]; then
    { exchange; } 3<>"$door"
    [ "$line" = "?start" ] && { is_first started; start; }
elif [ "$is_prompt" ] && is_first started; then
    start # Only a session's start mounts, so that an unmount lasts.
else
    say_once "nothing is mounted. Run memoryfs mount."
fi
case $client:$1 in codex:Stop | codex:Interrupt) listen_for_codex ;; esac
[ "$1" = SessionEnd ] && { is_first started; rmdir "$marks-$id"; }
exit 0
