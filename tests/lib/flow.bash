# shellcheck shell=bash
# For tests of flows and of scopes in scripts.

load "${BASH_SOURCE[0]%/*}/helper"

setup() {
    scratch_box
    # note WORD...: adds a line to the file `did`. It fails if a file fail-WORD exists.
    script note <<'END'
echo "$*" >>"$BATS_TEST_TMPDIR/did"
[ ! -e "$BATS_TEST_TMPDIR/fail-$1" ] || { echo "$1 is broken" >&2; exit 1; }
END
    # hang WORD: notes it, and then, while a file hang-WORD exists, does not end.
    script hang <<'END'
echo "$*" >>"$BATS_TEST_TMPDIR/did"
while [ -e "$BATS_TEST_TMPDIR/hang-$1" ]; do sleep 0.02; done
END
    PATH=$PWD:$PATH
    : >did
}

teardown() {
    rm -f "$BATS_TEST_TMPDIR"/hang-*
    stop_background
}

# flow [NAME]: writes stdin as the flow NAME (f), which type NAME activates as $m.
flow() {
    { printf 'flow %s\nreceive m = %s\n' "${1:-f}" "${1:-f}"; cat; } >"${1:-f}.flow"
}

# put BODY [TYPE]
put() {
    printf %s "$1" | mbox-put -q -t "${2:-f}"
}

# assert_did LINE...: exactly these were noted, in this order.
assert_did() {
    assert_file did "$@"
}

did() {
    grep -qx -- "$1" did
}

# instance JQ-FILTER: that of each instance, a line each.
instance() {
    mbox-ls instances --json | jq -r "$1"
}

# bodies NAME: takes what a subscription or port has, a line each.
bodies() {
    mbox-sub "$1" --ack --body
}

# trace REF JQ-FILTER
trace() {
    mbox-trace --json "$1" | jq -r "$2"
}

# points REF: how many persistence points an instance has had.
points() {
    mbox-trace --json "$1" | jq -s '[.[].point | select(. != null)] | unique | length'
}

# kill_at LINE COMMAND...: kills the command once the line has been noted.
kill_at() {
    background "${@:2}"
    local pid=$!
    eventually did "$1"
    kill -KILL "$pid"
    wait "$pid" || true
}

# has_ended PID: it is gone, or a zombie that nobody has reaped.
has_ended() {
    ! grep -qs '^State:\s*[^Z[:space:]]' "/proc/$1/status"
}
