# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by the shell that runs a page: what the examples take for granted, and what marks can call.

# The shell stands for the user's terminal, and for an agent.
export NOSTRAY_OWNER=$$
AGENT_PID=$$
COMMAND='sleep 600 & echo done'

last=0
trap 'echo $? >>"$failures"' ERR
status_is() { return "$1"; }

background() {
    "$@" &
    export PID=$!
}

# Waits for a process with each of these command lines, started since `background`.
appears() {
    for line; do
        until [[ $(pgrep -nfx "$line") -ge $PID ]]; do sleep 0.05; done
    done
}

# serve COMMAND...: starts the command, and waits until port 3000 answers.
serve() {
    "$@" &
    listening
}

listening() {
    until curl -s localhost:3000 >/dev/null; do sleep 0.05; done
}

run_rust() {
    rustc --edition 2024 -A warnings "@$RUST_LIBRARIES" -o example/program "$@" && example/program
}
