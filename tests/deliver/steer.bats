#!/usr/bin/env bats
# What steers deliveries: --priority, --expires, --rate and --concurrency.
# shellcheck disable=SC2016

load ../lib/flow

# lines WORDS [OPTION]...: puts a message of type a for each word.
lines() {
    tr ' ' '\n' <<<"$1" | mbox-put -q -t a --split lines "${@:2}"
}

@test "higher priorities go first, then older messages, in pipes, batches and ports" {
    mbox-sub a --declare
    mbox-sub b -t a --declare
    mbox-send c -t a --to 'exec:note $(cat)' --declare
    lines 'low' --priority -100
    lines 'x y'
    lines 'high1 high2' --priority 1
    lines 'top' --priority 100
    assert_equal "$(bodies a | xargs)" 'top high1 high2 x y low'
    assert_equal "$(mbox-sub b --batch 4 --body -- xargs)" $'top high1 high2 x\ny low'
    mbox-send -q
    assert_did top high1 high2 x y low
    mbox-ctl verify
}

@test "order by key holds against priority" {
    mbox-sub a --order-by .k --declare
    lines '{"k":1,"n":1} {"k":2,"n":2} {"k":3,"n":3}'
    lines '{"k":1,"n":4} {"k":4,"n":5}' --priority 5
    assert_equal "$(mbox-sub a -- jq .n | xargs)" '5 1 4 2 3'
}

@test "delayed messages and retries that are due keep their priorities" {
    mbox-sub a --declare --retry-delay 1ms
    lines retried --priority 2
    mbox-sub a --max 1 -- false
    lines low --priority -1 --delay 1ms
    lines delayed --delay 1ms
    lines plain
    lines high --priority 1
    lines top --priority 3 --delay 1ms
    assert_equal "$(bodies a | xargs)" 'top retried high delayed plain low'
}

@test "a command's puts keep their priority and expiry" {
    mbox-sub a --declare
    mbox-sub in --declare
    put 1 in
    mbox-sub in -- sh -c 'for o in "" --priority=1 --expires=1ms; do echo "x$o" | mbox-put -t a $o; done'
    assert_equal "$(bodies a | xargs)" 'x--priority=1 x'
}

@test "a port that gathers takes the urgent first, and leaves out what has expired" {
    mbox-send a --gather --batch 2 --to 'exec:note $(cat)' --declare
    lines gone --expires 1ms
    mbox-send -q
    lines '1 2'
    lines gone --expires 1ms --priority 2
    lines 3 --priority 1
    mbox-send -q
    assert_did '1 3' 2
    poison-check
    mbox-ctl verify
}

@test "an expired message is not delivered, frees its key, is told of, and can be resent" {
    mbox-sub a --ordered --declare
    mbox-sub told -t sagabox.expired --declare
    lines 'old1 old2' --expires 1ms
    lines new --expires 1h
    assert_equal "$(mbox-sub a --peek --body)" new
    run -0 --separate-stderr mbox-sub a --ack --body
    assert_output new
    assert_stderr '1@a: expired'
    assert_equal "$(trace 2 .event | head -2 | xargs)" 'received expired'
    assert_equal "$(bodies told | jq -r .ref | xargs)" '1@a 2@a'
    poison-check
    mbox-ctl resend a --where '@id == 2'
    assert_equal "$(bodies a)" old2
    mbox-ctl verify
}

@test "more expire than one turn takes, and the run goes on behind them" {
    mbox-sub a --declare
    seq 20000 | mbox-put -q -t a --split lines --expires 1ms
    lines last
    assert_equal "$(mbox-sub a -q -- note ran 2>&1)" ''
    assert_did ran
}

@test "what an outage has held up expires, and the time counts from when it is due" {
    mbox-send a --to 'exec:exit 75' --declare
    mbox-sub b -t a --declare
    lines '1 2' --expires 1h
    mbox-send -q --wait --fast-forward
    assert_equal "$(trace 1@a .event | tail -1) $(trace 2@a .event | tail -1)" 'expired expired'
    poison-check
    lines 3 --delay 1d --expires 1h
    assert_equal "$(mbox-sub b --wait --fast-forward --ack --body | tail -1)" 3
}

@test "what expires after a failed attempt is suspended, and resuming delivers it" {
    mbox-sub a --retry-delay 10m --declare
    lines 1 --expires 5m
    run -1 --separate-stderr mbox-sub a --wait --fast-forward -- sh -c 'note tried; exit 1'
    assert_stderr '1@a: suspended: it expired after an attempt'
    assert_did tried
    poison-check --resume 1@a
    assert_equal "$(bodies a)" 1
}

@test "what expires after its run was killed is suspended as in doubt" {
    mbox-sub a --rate 1/2h --declare
    touch hang-x
    lines 1 --expires 1h
    kill_at x mbox-sub a -- hang x
    run -1 --separate-stderr mbox-sub a --wait --fast-forward -- note again
    assert_stderr 'in doubt: it expired after an attempt'
    assert_did x
}

@test "a bad priority or expiry is refused" {
    local option
    for option in --priority={101,-101,high,1.5,-,} --expires=0; do
        run -64 --separate-stderr mbox-put "$option" <<<x
        assert_stderr "${option%=*}"
    done
}

@test "a subscription's --rate holds across runs" {
    mbox-sub a --rate 2/1h --declare
    lines '1 2 3 4 5'
    assert_equal "$(bodies a | xargs)" '1 2'
    assert_equal "$(bodies a)" ''
    assert_equal "$(mbox-sub a --wait --fast-forward --ack --body | xargs)" '3 4 5'
}

@test "--concurrency holds across runs, and a killed run's places come back" {
    mbox-sub a --concurrency 2 --declare
    touch hang-x
    lines '1 2 3 4'
    background mbox-sub a -j8 -- hang x
    local first=$!
    eventually has_lines did 2
    mbox-sub a -j8 -- note early
    background mbox-sub a -j8 --wait -- note late
    local second=$!
    assert_did x x
    kill -KILL "$first"
    wait "$second"
    assert_did x x late late late late
}

@test "a port's --concurrency is shared by the runs that send" {
    mbox-send a --concurrency 1 --declare \
        --to 'exec:mkdir busy || note overlap; sleep 0.02; rmdir busy; note $(cat)'
    lines '1 2 3 4 5 6'
    background mbox-send -q -j3 --wait
    local other=$!
    mbox-send -q -j3 --wait
    wait "$other"
    assert_did 1 2 3 4 5 6
}
