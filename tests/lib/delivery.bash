# shellcheck shell=bash
# For the tests of mbox-sub, mbox-ack and mbox-send.

# put_lines TYPE BODY...: a message for each.
put_lines() {
    printf '%s\n' "${@:2}" | mbox-put -q -t "$1" --split lines
}

# put_count TYPE COUNT: the messages 1 to COUNT.
put_count() {
    seq "$2" | mbox-put -q -t "$1" --split lines
}

# sub STATUS ARG..., send STATUS ARG...: runs the tool, which must exit with that status.
sub() {
    run "-$1" --separate-stderr mbox-sub "${@:2}"
}

send() {
    run "-$1" --separate-stderr mbox-send "${@:2}"
}

# handler: writes ./handler, which adds its message to the file `seen`, then does what stdin says.
handler() {
    {
        # shellcheck disable=SC2016
        echo 'body=$(cat); echo "$body" >>seen'
        echo "await() { while [ ! -e \"\$1\" ] && [ -e '$PWD/handler' ]; do sleep 0.01; done; }"
        cat
    } | script handler
}

# assert_outcomes OUTCOME...: what the last `send` printed, each as ID:OUTCOME.
assert_outcomes() {
    # shellcheck disable=SC2154
    assert_equal "$(jq -r '"\(.id):\(.outcome)"' <<<"$output" | xargs)" "$*"
}

# assert_stuck FILTER RESULT...: applies a jq filter to each thing that needs a person.
assert_stuck() {
    assert_equal "$({ poison-check --json || true; } | jq -c -r "$1")" "$(printf '%s\n' "${@:2}")"
}

# assert_exits STATUS PID: waits for a background process.
assert_exits() {
    local found=0
    wait "$2" || found=$?
    assert_equal "$found" "$1"
}

# is_gone PID: it has ended, though nobody may have waited for it.
is_gone() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

is_stopped() {
    grep -qsi '^State:.t' "/proc/$1/status"
}

# is_asleep PID: it waits for a commit, by inotify or by an epoll for input.
is_asleep() {
    grep -qs '^State:.S' "/proc/$1/status" && grep -qsE '^inotify|^tfd:.* events: +19 ' "/proc/$1"/fdinfo/*
}
