#!/usr/bin/env bats
# Retries, outages, poison and the notices of suspension.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/delivery

# at SHIFT ARG...: runs the subscription `order` with the clock shifted.
at() {
    SAGABOX_CLOCK=$1 sub 0 order "${@:2}" -- ./handler
}

# until_it_survives ARG...: restarts mbox-sub for as long as it is killed.
until_it_survives() {
    deaths=0
    while run mbox-sub -q "$@" && ((status == 137 && deaths < 20)); do deaths=$((deaths + 1)); done
}

@test "a failure is retried three times, at doubling delays, and then suspended whole" {
    put_lines order a
    handler <<<'echo "no stock" >&2; exit 1'
    at +0s
    assert_stderr '1@order: attempt 1: exit status 1: no stock; retry 1 of 3 in 10s'
    at +1s
    has_lines seen 1
    at +1m
    assert_stderr 'retry 2 of 3 in 20s'
    at +2m
    assert_stderr 'retry 3 of 3 in 40s'
    SAGABOX_CLOCK=+3m sub 1 order -- ./handler
    assert_stderr '1@order: suspended: exit status 1'
    at +9d
    has_lines seen 4
    assert_stuck '[.ref, .attempts]' '["1@order",4]'
    assert_equal "$(mbox-ls body 1@order)" a
}

@test "the delay stops doubling at 15 minutes" {
    put_lines order a
    sub 1 order --retry 4 --retry-delay 5m --wait --fast-forward -- false
    assert_equal "$(grep -o 'in [0-9]*m' <<<"$stderr" | xargs)" 'in 5m in 10m in 15m in 15m'
}

@test "a failing message does not hold up the rest" {
    put_lines order a b c
    handler <<<'[ "$body" != a ]'
    at +0s
    assert_file seen a b c
    assert_pending order a
}

@test "unavailability is not counted, and is given up after --retry-for" {
    put_lines order a
    handler <<<'[ "$SAGABOX_ATTEMPT" = 9 ] || exit 75'
    at +0s --retry 0 --wait --fast-forward
    has_lines seen 9
    put_lines order b
    sub 1 order --retry-for 1m --wait --fast-forward -- ./handler
    assert_stuck '[.ref, .reason, .attempts]' '["2@order","unavailable: exit status 75",4]'
}

@test "an outage gets one probe for each delay, a different message each time" {
    put_lines order a b c
    handler <<<'[ -e up ] || exit 75'
    at +0s --retry-delay 1m
    at +30s -j 4
    assert_file seen a
    at +2m -j 4
    at +3m
    assert_file seen a b
    at +5m
    at +10m
    assert_file seen a b c a
    touch up
    at +1h
    assert_equal "$(tail -n +5 seen | sort | xargs)" 'a b c'
    assert_pending order
}

@test "one message that always says 75 does not block the others for long" {
    put_lines order a b c
    handler <<<'[ "$body" != a ] || exit 75'
    at +0s
    at +11s
    assert_equal "$(grep -v a seen | xargs)" 'b c'
}

@test "S23: one message in a hundred kills its handler" {
    put_count order 100
    handler <<<'[ "$body" != 42 ] || kill -KILL $$'
    sub 1 order -j 4 --wait --fast-forward -- ./handler
    assert_equal "$(grep -vx 42 seen | sort -n)" "$(seq 100 | grep -vx 42)"
    assert_stuck '[.ref, .attempts]' '["42@order",4]'
}

@test "S23: one message in a hundred kills the tool, and those in flight with it are not charged" {
    put_count order 100
    handler <<<'[ "$body" != 42 ] || kill -KILL $PPID'
    until_it_survives order -j 4 --retry 0 -- ./handler
    assert_equal "$status" 1
    assert_equal "$(sort -nu seen)" "$(seq 100)"
    assert_stuck .ref 42@order
    assert_pending order
}

@test "a batch that kills the tool is taken apart until the culprit is alone" {
    put_count order 100
    handler <<<'! echo "$body" | grep -qx 42 || kill -KILL $PPID'
    until_it_survives order --batch 100 --body --retry 0 -- ./handler
    assert_equal "$status" 1
    assert_stuck .ref 42@order
    assert_pending order
}

@test "F12: a handler that kills its runner is retried at once, then suspended as poison" {
    put_lines order a b
    handler <<<'[ "$body" = b ] || { kill -KILL $PPID; await never; }'
    until_it_survives order --retry-delay 1h -- ./handler
    assert_equal "$status $deaths" '1 4'
    assert_equal "$(sort seen | xargs)" 'a a a a b'
    assert_stuck '.ref + " " + .reason[:6]' '1@order poison'
}

@test "F12: SIGTERM lets a running command finish, and takes no more" {
    put_lines order a b
    handler <<<'kill -TERM $PPID; sleep 0.1'
    sub 0 order -- ./handler
    assert_file seen a
    assert_pending order b
}

@test "F12: a command that an orderly stop cuts short is charged nothing" {
    put_lines order a
    handler <<<'while kill -TERM $PPID; do sleep 0.05; done'
    sub 0 order --retry 0 -- ./handler
    sub 0 order -- printenv SAGABOX_ATTEMPT
    assert_output 1
}

@test "F12: nor is one that gets the same SIGTERM, as from a service manager" {
    put_lines order a
    handler <<<'kill -TERM $PPID $$'
    sub 0 order --retry 0 -- ./handler
    sub 0 order -- printenv SAGABOX_ATTEMPT
    assert_output 1
}

@test "F13: a slow or stopped consumer keeps its claim, and the message is handled once" {
    put_lines order a
    handler <<<'await go'
    background mbox-sub order -- ./handler
    eventually has_lines seen 1
    at +30d
    kill -STOP $!
    eventually is_stopped $!
    touch go
    at +30d
    kill -CONT $!
    assert_exits 0 $!
    at +30d
    assert_file seen a
}

@test "a follower takes over at once from a consumer that is killed" {
    put_lines order a
    handler <<<'[ "$SAGABOX_ATTEMPT" = 2 ] || await never'
    background mbox-sub order -- ./handler
    local first=$!
    eventually has_lines seen 1
    background mbox-sub order --follow --max 1 -- ./handler
    eventually is_asleep $!
    kill -KILL "$first"
    eventually has_lines seen 2
    assert_exits 0 $!
}

@test "F17: when the clock moves a day either way, order holds and no retry waits longer" {
    local shift
    handler <<<'[ "$body$SAGABOX_ATTEMPT" != a1 ]'
    for shift in +1d -1d; do
        put_lines order a b
        at +0s --ordered --retry-delay 60s
        SAGABOX_CLOCK=$shift put_lines order c
        at "$shift"
        assert_file seen a a b c
        rm seen
    done
}

@test "F17: an outage that began tomorrow is probed today" {
    put_lines order a b
    handler <<<'[ -e up ] || exit 75'
    at +1d
    touch up
    at +0s
    assert_pending order
}

@test "a suspension is published where a subscription names sagabox.suspended" {
    mbox-sub everything -t '*' --tap --declare
    mbox-sub alerts -t sagabox.suspended --declare
    put_lines order a
    sub 1 order -- sh -c 'echo why >&2; exit 65'
    assert_pending everything a
    sub 0 alerts --ack --body
    assert_equal "$(jq -c '[.ref, .kind, .in, .reason, .stderr]' <<<"$output")" \
        '["1@order","delivery","order","bad message: exit status 65","why\n"]'
}

@test "a notice never causes another, nor does what it caused" {
    mbox-sub alerts -t sagabox.suspended --declare
    put_lines order a b
    sub 1 order -- sh -c 'exit 65'
    sub 1 alerts --max 1 -- sh -c 'exit 65'
    sub 0 alerts --publish page -- cat
    sub 1 page -- sh -c 'exit 65'
    assert_pending alerts
}

@test "unavailability is given up after three days by default" {
    put_lines order a
    handler <<<'exit 75'
    at +0s
    at +71h
    SAGABOX_CLOCK=+73h sub 1 order -- ./handler
    assert_stuck .reason 'unavailable: exit status 75'
}

@test "the retry settings are stored, and outlast a change of filter" {
    mbox-sub order --retry 1 --retry-delay 1h --declare
    mbox-sub order --where true --declare
    put_lines order a
    handler <<<'exit 1'
    at +0s
    assert_stderr 'retry 1 of 1 in 1h'
    SAGABOX_CLOCK=+2h sub 1 order -- ./handler
}

@test "a batch that finds the other side unavailable is not halved, and nothing is charged" {
    put_lines order a b c d
    sub 0 order --batch 4 --body --retry 0 -- sh -c 'xargs; exit 75'
    assert_output 'a b c d'
    SAGABOX_CLOCK=+1m sub 0 order --batch 4 --body -- cat
    assert_equal "$(sort <<<"$output" | xargs)" 'a b c d'
}

@test "a rejection down a pipe is published as a suspension too" {
    mbox-sub alerts -t sagabox.suspended --declare
    put_lines order a
    mbox-sub order | mbox-ack --reject unwanted
    sub 0 alerts --ack --body
    assert_equal "$(jq -c '[.ref, .reason]' <<<"$output")" '["1@order","unwanted"]'
}
