#!/bin/sh
# hook.sh EVENT [CLIENT]: hand the client's JSON to the mount, print the answer, acknowledge it.
# It always exits 0, since another status can block the user's prompt.
exec 2>/dev/null
# Claude Code reads this file once, when a monitor starts, which may be before the box is known.
# So it gets a line at once, which loads the real exports before each command.
case $1:$CLAUDE_ENV_FILE in *\'*) ;; SessionStart:?*)
    echo "if [ -f '$CLAUDE_ENV_FILE.box' ]; then . '$CLAUDE_ENV_FILE.box'; fi" >>"$CLAUDE_ENV_FILE" &&
        CLAUDE_ENV_FILE=$CLAUDE_ENV_FILE.box
    ;;
esac
client=${2:-claude}
door=${MEMORYFS_MOUNT:-${MEMORYFS_HOME:-$HOME/.memoryfs}/mnt}/.hook
case $door in \~/*) door=$HOME${door#?} ;; esac

# Succeeds once for each word and session. It needs no mount.
is_first() {
    id=$(printf %s "${event:-$(cat)}" |
        sed -nE 's/.*"(session|conversation)_id": *"([A-Za-z0-9_-]*)".*/\2/p' | head -n 1)
    marks=${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}/memoryfs-$1
    [ "$id" ] && mkdir "$marks-$id"
}

say_once() {
    is_first told && echo "{\"systemMessage\": \"memoryfs: this session gets no mail, because $1\"}"
}

start() {
    if ! command -v memoryfs >/dev/null; then
        say_once "memoryfs is not on PATH. Install it, then resume the session."
    elif ! printf %s "$event" | memoryfs session-start "$client"; then
        say_once "it could not be given a box. Run memoryfs doctor, then resume the session."
    fi
}

# An answer starts with a line for this script, so that having none costs no process.
exchange() {
    printf '{"client": "%s", "pid": "%s", "woken": "%s"}\n' \
        "$client" "$CLAUDE_PID" "${MEMORYFS_WAKE_FROM:+yes}" >&3 || return
    if [ "$event" ]; then printf %s "$event"; else cat; fi >&3 &&
        read -r line <&3 && cat <&3 && echo ack >&3
}

event='' line='' is_prompt=''
case $1 in
*Prompt*) event=$(cat) is_prompt=yes ;;
SessionStart | SessionEnd) event=$(cat) ;;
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
[ "$1" = SessionEnd ] && { is_first started; rmdir "$marks-$id"; }
exit 0
