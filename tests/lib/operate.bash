# shellcheck shell=bash
# What the tests of the operator's tools share.

# put TYPE BODY...: a message for each.
put() {
    printf '%s\n' "${@:2}" | mbox-put -q -t "$1" --split lines
}

# poison NAME BODY...: a subscription in which each of these is suspended.
poison() {
    mbox-sub "$1" --declare --retry 0
    put "$@"
    run -1 mbox-sub "$1" -- sh -c 'echo no stock >&2; exit 3'
}

# drain NAME: prints the bodies that are due, and settles them.
drain() {
    mbox-sub "$1" --ack --body
}

# findings JQ-FILTER [OPTION]...
findings() {
    poison-check --json "${@:2}" | jq -r "$1"
}

# events REF JQ-FILTER
events() {
    mbox-trace --json "$1" | jq -r "$2"
}

state_of() {
    mbox-ls instances --json | jq -r --arg id "$1" 'select(.id == $id) | .state'
}

assert_clear() {
    run -0 poison-check --grace 0
    assert_output ''
    run -0 mbox-ctl verify
    assert_output ''
}

# flow NAME: deploys stdin, after a line that receives $m of the type NAME.
flow() {
    { printf 'flow %s\n' "$1"; [[ -z ${2:-} ]] || echo "$2"; echo "receive m = $1"; cat; } >"$1.flow"
    scope-run --declare "$1.flow"
}

# hang NAME: leaves a consumer in the middle of an attempt. Its id is $!.
hang() {
    background mbox-sub "$1" -- sh -c 'echo $$ >pid; exec sleep 30'
    eventually test -s pid
}

# on_terminal COLUMNS COMMAND-TEXT
on_terminal() {
    COLUMNS=$1 TERM=xterm SHELL=/bin/sh command script -qec "$2" /dev/null | tr -d '\r'
}
