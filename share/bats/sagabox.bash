# shellcheck shell=bash
# For bats suites that test flows, scripts and pipelines: see sagabox-testing(7). It needs jq.

# scratch_box: an empty folder and box for this test, on the real clock, with no stdin.
scratch_box() {
    cd "$BATS_TEST_TMPDIR" || return
    unset "${!SAGABOX_@}"
    # Tools are told of the mocks' folder now, since some may start before the first mock is made.
    export SAGABOX=$PWD/box SAGABOX_MOCKS=$BATS_TEST_TMPDIR/.mocks
    background_pids=()
    exec </dev/null
}

# background COMMAND...: starts it, to be killed by stop_background. Its id is $!.
background() {
    "$@" <&0 3>&- &
    background_pids+=($!)
}

stop_background() {
    local pid
    for pid in "${background_pids[@]}"; do
        # Once a child has been waited for, its id may be another process's.
        [[ $(jobs -p) == *"$pid"* ]] || continue
        kill -KILL "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
}

# eventually COMMAND...: retries it for 20 seconds.
eventually() {
    local deadline=$((SECONDS + 20))
    until "$@"; do
        ((SECONDS < deadline)) || _sagabox_fail "timed out waiting for: $*" || return
        sleep 0.01
    done
}

# kill_at_random COMMAND...: runs it and kills it, again and again, until a run ends by itself.
kill_at_random() {
    local most=10 status=137
    while ((status == 137)); do
        status=0
        # The bound grows, so that a run can end however slow the machine is.
        timeout -s KILL "$((1 + RANDOM % most))e-3" "$@" || status=$?
        most=$((most + most / 5))
    done
    ((status <= 1)) || return "$status"
}

# mock_port PORT [STATUS [RESPONSE]]: binds it to a command that keeps what it gets, and answers so.
mock_port() {
    local mock=$BATS_TEST_TMPDIR/.mocks/$1
    mkdir -p "$mock"
    touch "$mock/sent" "$mock/sent-to-backup"
    printf %s "${3:-}" >"$mock/response"
    # shellcheck disable=SC2016
    printf '%s\n' 'printf "%s\n" "$(cat)" >>sent-to-backup' >"$mock/backup"
    # shellcheck disable=SC2016
    printf '%s\n' 'printf "%s\n" "$(cat)" >>sent && cat response && exit '"${2:-0}" >"$mock/mock"
    # The variable outranks any --to or --backup that the job under test gives later.
    export SAGABOX_MOCKS=$BATS_TEST_TMPDIR/.mocks
    mbox-send "$1" --declare --to "exec:cd ${mock@Q} && sh ./mock"
}

# time_travel DURATION: moves the tools' clock on by that much more.
time_travel() {
    [[ $1 =~ ^([0-9]+(\.[0-9]+)?(ms|[smhd]))+$ ]] ||
        _sagabox_fail "time_travel: '$1' is not a duration like 30s, 5m, 2h or 3d" || return
    export SAGABOX_CLOCK=${SAGABOX_CLOCK:-+}$1
}

# run_box: runs the deployed flows and the ports until nothing is due. A suspension is no failure.
run_box() {
    local news=first
    while [[ $news ]]; do
        news=$({ _sagabox_run scope-run && _sagabox_run mbox-send; } </dev/null) || return
    done
}

# assert_state STATE...: the states of all instances, as mbox-ls lists them.
assert_state() {
    local found
    found=$(mbox-ls instances --json) || return
    _sagabox_same states "$(jq -r .state <<<"$found" | paste -sd ' ')" "$*"
}

# assert_instance INSTANCE STATE
assert_instance() {
    local found
    found=$(mbox-ls instances --json) || return
    _sagabox_same "state of $1" "$(jq -r --arg id "$1" 'select(.id == $id).state' <<<"$found")" "$2"
}

# assert_compensated INSTANCE SCOPE...: exactly these were undone, in this order.
assert_compensated() {
    local found
    found=$(mbox-trace --json -- "$1") || return
    _sagabox_same "undone in $1" "$(
        jq -r --arg id "$1" 'select(.event == "undone" and .ref == $id).scope' <<<"$found"
    )" "${@:2}"
}

# assert_pending NAME BODY...: what a subscription, or a port with no destination, has yet to take.
assert_pending() {
    local found
    found=$(mbox-sub "$1" --peek --body) || return
    _sagabox_same "pending on $1" "$found" "${@:2}"
}

# assert_sent PORT BODY...: what a mocked port was given, once for each attempt.
assert_sent() {
    local sent=$BATS_TEST_TMPDIR/.mocks/$1/sent
    [[ -f $sent ]] || _sagabox_fail "assert_sent: call mock_port $1 first" || return
    _sagabox_same "sent to $1" "$(cat "$sent")" "${@:2}"
}

# assert_sent_to_backup PORT BODY...: what a mocked port has passed on to its --backup.
assert_sent_to_backup() {
    local sent=$BATS_TEST_TMPDIR/.mocks/$1/sent-to-backup
    [[ -f $sent ]] || _sagabox_fail "assert_sent_to_backup: call mock_port $1 first" || return
    _sagabox_same "sent to the backup of $1" "$(cat "$sent")" "${@:2}"
}

# assert_needs_attention REF...: exactly these need a person, as poison-check lists them. An outage
# is left out, since it may end by itself.
assert_needs_attention() {
    local found
    found=$(_sagabox_run poison-check --json) || return
    _sagabox_same 'needing attention' "$(jq -r 'select(.kind != "outage").ref' <<<"$found")" "$@"
}

# _sagabox_run TOOL ARG...: status 1, that something needs a person, counts as success.
_sagabox_run() {
    "$@" || return $(($? == 1 ? 0 : $?))
}

_sagabox_fail() {
    printf '%s\n' "$@" >&2
    return 1
}

# _sagabox_same WHAT FOUND LINE...
_sagabox_same() {
    local expected
    expected=$(printf '%s\n' "${@:3}")
    [[ $2 == "$expected" ]] || _sagabox_fail "-- $1 --" expected: "$expected" found: "$2" --
}
