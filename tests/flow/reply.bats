#!/usr/bin/env bats
# Request and response: reply, mbox-put --ask, and the trace context that messages inherit.
# shellcheck disable=SC2016

load ../lib/flow

PARENT=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01

# ask BODY [OPTION...]: asks a question of type f, whose key is its body.
ask() {
    printf %s "$1" | mbox-put -t f -k "$1" --ask --timeout 60s "${@:2}"
}

# leave BODY [OPTION...]: asks, and does not stay for the answer.
leave() {
    run -75 ask "$@" --timeout 1ms
}

# answers: the question, outcome and body of every answer so far.
answers() {
    mbox-sub answers -t sagabox.answer --from-start --ack </dev/null |
        jq -r '"\(.props.question) \(.props.outcome) \(.body)"'
}

@test "the caller gets the reply while the flow goes on, and again with the same key" {
    flow <<<$'reply {twice: $m.n * 2}\nrun hang later\nreturn "ignored"'
    touch hang-later
    scope-run f.flow
    background scope-run --follow
    run -0 ask '{"n":21}'
    assert_output '{"twice":42}'
    rm hang-later
    eventually assert_state completed
    run -0 ask '{"n":21}'
    assert_output '{"twice":42}'
    assert_did later
    run -0 answers
    assert_output '1 replied {"twice":42}'
    run -0 trace 1 'select(.event == "replied") | .detail'
    assert_output 'to message 1 (message 2)'
    run -0 mbox-ctl verify
}

@test "without a reply the answer is what the flow returns, or nothing" {
    flow <<<$'if $m == "some"\nreturn "result"\nend'
    scope-run f.flow
    leave some
    assert_output 'mbox-put: message 1: it is in the box, but has no answer yet; ask again with the same -k'
    leave none
    scope-run
    ask some >out
    assert_equal "$(od -An -c out | tr -d ' ')" 'result\n'
    ask none >out
    [[ ! -s out ]]
}

@test "a binary answer is printed exactly" {
    flow <<<'reply $m'
    scope-run f.flow
    printf 'a\0\377' >in
    run -75 mbox-put -t f -k 1 --ask --timeout 1ms in
    scope-run
    mbox-put -t f -k 1 --ask in | cmp - in
}

@test "a waiting caller hears of a failure, and gets the answer once it is mended" {
    flow <<<$'run note step\nreply "mended"'
    touch fail-step
    scope-run f.flow
    background scope-run --follow
    local runner=$!
    run -1 ask x
    assert_output --regexp '^mbox-put: f/1: failed: .*note'
    refute_output --partial 'failed: failed'
    kill "$runner"
    wait "$runner" || true
    rm fail-step
    poison-check --resume f/1
    leave x
    scope-run
    run -0 ask x
    assert_output mended
}

@test "a question that was suspended as a reply is answered once it is corrected or resumed" {
    printf '%s\n' 'flow g' 'receive a = a' 'receive b = f by .k = $a.k' 'delay 1h' \
        'reply $b.k to $b' >g.flow
    printf '%s\n' '{"k":1}' '{"k":2}' | mbox-put -q -t a --split lines
    scope-run g.flow
    run -1 ask '{}'
    assert_output --partial 'mbox-put: 3@g: failed: key'
    echo '{"k":1}' | poison-check --replace - 3
    scope-run
    leave '{}'

    run -1 ask '{"key":2}'
    printf '%s\n' 'flow g' 'receive a = a' 'receive b = f by .key = $a.k' 'delay 1h' \
        'reply "resumed" to $b' >g.flow
    scope-run g.flow
    mbox-ctl migrate g/2
    poison-check --resume --all
    scope-run
    leave '{"key":2}'

    SAGABOX_CLOCK=+2h scope-run
    run -0 ask '{}'
    assert_output 1
    run -0 ask '{"key":2}'
    assert_output resumed
}

@test "a reply stands through a failure and a restart, and a second one goes nowhere" {
    flow <<<$'reply "first"\nreply "second"\nrun note step'
    touch fail-step
    scope-run f.flow
    leave x
    run -1 scope-run
    run -0 ask x
    assert_output first
    rm fail-step
    poison-check --restart f/1
    scope-run
    assert_state completed
    run -0 answers
    assert_output '1 replied first'
}

@test "a flow or a person that ends the instance, or discards the message, fails the question" {
    flow <<<$'if $m == "own"\nterminate "out of stock"\nend\ndelay 1d'
    scope-run f.flow
    leave own
    leave person
    leave undone
    leave unrouted -t other
    scope-run
    mbox-ctl terminate f/2
    compensate f/3
    poison-check --discard 4
    run -1 ask own
    assert_output 'mbox-put: f/1: failed: out of stock'
    run -1 ask person
    run -1 ask undone
    run -1 ask unrouted -t other
    assert_output --partial discarded
}

@test "a reply in an atomic scope goes only if the scope commits" {
    flow <<'END'
scope outer long-running
    scope inner atomic
        reply "committed"
        run note $m
    end
catch
    reply "rolled back"
end
END
    touch fail-bad
    scope-run f.flow
    leave good
    leave bad
    scope-run
    run -0 ask good
    assert_output committed
    run -0 ask bad
    assert_output 'rolled back'
}

@test "a called flow and a branch reply for the instance, and a started flow does not" {
    flow <<<$'start g "started"\ndelay 1s\nparallel\nbranch\ncall g "called"\nbranch\nrun note other\nend'
    printf 'flow g\nreceive m\nreply $m with {status: 201, question: 9}\n' >g.flow
    scope-run f.flow g.flow
    leave x
    scope-run --wait --fast-forward
    run -0 ask x
    assert_output called
    run -0 mbox-sub answers -t sagabox.answer --from-start --ack </dev/null
    assert_equal "$(jq -c .props <<<"$output")" \
        '{"status":201,"question":1,"question_type":"f","outcome":"replied"}'
}

@test "each request of a convoy is answered, and a message of another type only by name" {
    cat >f.flow <<'END'
flow f
receive m = f by .k
reply $m.n
receive second = f by .k
receive payment = payment by .k = $m.k
reply $second.n + $payment.n
reply "thanks" to $payment
receive third = f by .k
receive other = payment by .k = $m.k
return "end"
END
    scope-run f.flow
    leave '{"k":1,"n":1}'
    leave '{"k":1,"n":2}'
    scope-run
    leave '{"k":1,"n":10}' -t payment
    leave '{"k":1,"n":3}'
    leave '{"k":1,"n":20}' -t payment
    scope-run
    run -0 answers
    assert_output $'1 replied 1\n2 replied 12\n4 replied thanks\n5 replied end\n6 completed '
}

@test "of several flows, one that ends with no answer does not speak for the others" {
    flow <<<$'delay 1s\nrun note $m\nreply "late"'
    printf 'flow audit\nreceive m = f\n' >audit.flow
    touch fail-bad
    scope-run f.flow audit.flow
    leave good
    leave bad
    scope-run
    leave good
    run -1 scope-run --wait --fast-forward
    run -0 ask good
    assert_output late
    run -1 ask bad
    assert_output --partial 'f/2: failed'
}

@test "a question that no flow takes says so, and waits for one" {
    flow <<<'reply "adopted"'
    leave x
    assert_line 'mbox-put: message 1: no flow takes it yet; waiting for one'
    scope-run f.flow
    run -0 ask x
    assert_output adopted
}

@test "split input gets a line for each record, in order" {
    flow <<<$'if $m == "bad"\nterminate "no"\nend\nif $m == "slow"\ndelay 50ms\nend\nreturn $m ++ "!"'
    scope-run f.flow
    background scope-run --follow
    printf 'slow\nbad\nquick\n' >in
    run -1 --separate-stderr mbox-put -t f --split lines --ask --timeout 60s in
    assert_output $'slow!\n\nquick!'
    assert_stderr 'f/2: failed: no'
}

@test "lines from a pipe are answered as they come" {
    flow <<<'return $m ++ "!"'
    scope-run f.flow
    background scope-run --follow
    {
        echo one
        eventually grep -q one! out >&2
        echo two
    } | mbox-put -t f --split lines --ask --timeout 60s | tee -a out
    assert_file out one! two!
}

@test "an instance keeps at most 1,000 questions open" {
    printf 'flow f\nreceive m = f by "k"\nwhile true\nreceive m = f by "k"\nend\n' >f.flow
    scope-run f.flow
    seq 1001 >in
    run -75 mbox-put -t f --split lines --ask --timeout 1ms in
    scope-run
    run -0 answers
    assert_output '2 completed '
}

@test "a message that was not asked has no answer, and costs none" {
    flow <<<'reply "unheard"'
    scope-run f.flow
    printf x | mbox-put -q -t f -k x
    scope-run
    run -1 ask x
    assert_output --partial 'first put without --ask'
    run -0 answers
    assert_output ''
}

@test "an answer is in a backup, and is purged with the bodies of messages" {
    flow <<<'reply "kept"'
    scope-run f.flow
    leave x
    scope-run
    mbox-ctl backup saved.tar
    mbox-ctl restore -b restored saved.tar
    run -0 ask x -b restored
    assert_output kept
    mbox-ctl purge --older-than 0s
    run -66 ask x
    assert_output --partial 'its answer has been purged'
    run -0 mbox-ctl verify
}

@test "an answer carries its question's reply address, and goes to its reply port" {
    flow <<<'reply "back"'
    scope-run f.flow
    mbox-send back --to exec:'note $SAGABOX_PROP_reply_to $SAGABOX_PROP_correlation_id' --declare
    leave x -p reply_port=back -p reply_to=queue -p message_id=7
    scope-run
    mbox-send back
    assert_did 'queue 7'
}

@test "--ask and reply refuse what they cannot do" {
    run -64 mbox-put --ask --spool .
    run -64 mbox-put --ask --port p </dev/null
    flow <<<$'scope s\nreply 1 to "text"\ncatch expression\nrun note $error.message\nend\nshell \'mbox-put --ask\''
    put x
    run -1 scope-run f.flow
    assert_output --partial '--ask cannot be used here'
    grep -q 'needs a message that was received' did
}

@test "a trace passes through flows, calls, commands, nested puts, subscriptions and answers" {
    flow <<'END'
port out
shell 'note "$TRACEPARENT $TRACESTATE"; echo staged | mbox-put -t seen'
shell 'echo now | mbox-put --now -q -t seen'
call g "called"
publish raw "handled"
send "sent" to out
reply "answer"
END
    printf 'flow g\nreceive m\npublish seen $m\n' >g.flow
    scope-run f.flow g.flow
    mbox-sub all -t seen -t sagabox.answer --declare
    TRACEPARENT=$PARENT TRACESTATE=a=1 leave x
    TRACEPARENT=${PARENT/0af/111} TRACESTATE=other=2 scope-run
    mbox-sub raw -t raw --publish seen -- cat </dev/null
    assert_did "$PARENT a=1"
    run -0 jq -r '"\(.props.traceparent) \(.props.tracestate)"' \
        <(mbox-sub all --ack </dev/null && mbox-sub out --ack </dev/null)
    assert_equal "${#lines[@]}" 6
    assert_equal "$(sort -u <<<"$output")" "$PARENT a=1"
}

@test "a trace that is not valid is not passed on" {
    mbox-sub all -t message --declare
    local bad
    for bad in nonsense "${PARENT^^}" "ff${PARENT#00}" "$PARENT-more" "${PARENT%-*-*}-0000000000000000-01"; do
        echo x | TRACEPARENT=$bad mbox-put -q
    done
    run -0 jq -sc 'map(.props.traceparent)' <(mbox-sub all --ack </dev/null)
    assert_output '[null,null,null,null,null]'
}
