#!/usr/bin/env bats
# The rules for commands that tools run.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/delivery

@test "the body is on stdin, and the rest is in the environment" {
    printf '$(touch pwned)' | mbox-put -q -t order -p shop='a b' -p unit-price='`x`'
    SAGABOX_PROP_stale=1 sub 0 order -- sh -c 'cat; echo; env'
    assert_line -n 0 '$(touch pwned)'
    assert_line "SAGABOX=$(box_name)"
    assert_line SAGABOX_ID=1
    assert_line SAGABOX_TYPE=order
    assert_line 'SAGABOX_PROP_shop=a b'
    assert_line 'SAGABOX_PROP_unit_price=`x`'
    assert_line SAGABOX_ATTEMPT=1
    refute_line SAGABOX_PROP_stale=1
    assert [ ! -e pwned ]
}

@test "the key is the same on each repeat, and differs between messages, queues and boxes" {
    script note <<<'echo "$SAGABOX_KEY" >>keys; [ "$SAGABOX_ATTEMPT" = 2 ]'
    for _ in first second; do
        rm -rf box
        mbox-sub copy -t order --declare
        mbox-sub order --declare
        put_lines order same same
        sub 0 order --retry-delay 0s -- ./note
        sub 0 copy --retry-delay 0s -- ./note
    done
    assert_equal "$(sort keys | uniq -c | awk '{ print $1 }' | xargs)" '2 2 2 2 2 2 2 2'
}

@test "stderr passes through, and its last 4 KiB are kept with a failure" {
    put_lines order a
    sub 1 order --retry 0 -- sh -c 'seq 3000 >&2; printf "\377 the end" >&2; exit 3'
    assert_stderr $'1\n2\n3\n'
    assert_stuck '[.reason, (.stderr | length), .stderr[-7:]]' '["exit status 3",4096,"the end"]'
}

@test "status 65 is a bad message, and is not retried" {
    put_lines order a
    handler <<<'exit 65'
    sub 1 order --retry-delay 0s -- ./handler
    assert_file seen a
    assert_stuck .reason 'bad message: exit status 65'
}

@test "a message that cannot be passed to a command is bad, and the next goes on" {
    printf '{"p":"a\\u0000b"}\n{"p":"%0200000d"}\n{"p":"fine"}\n' 0 |
        mbox-put -q -t order --split json --promote p=.p
    sub 1 order -- printenv SAGABOX_PROP_p
    assert_output fine
    assert_stuck '.ref + " " + .reason[:11]' '1@order bad message' '2@order bad message'
}

@test "76, a signal and 129 to 192 leave the outcome unknown; other statuses do not" {
    put_lines order 'exit 76' 'kill -SEGV $$' 'exit 129' 'exit 192' 'exit 128' 'exit 193' 'exit 1'
    sub 1 order --retry 0 -- sh -c 'ulimit -c 0; eval "$(cat)"'
    run -1 poison-check --json
    assert_equal "$(jq -r 'select(.reason | test("unknown")) | .ref' <<<"$output" | sort | xargs)" \
        '1@order 2@order 3@order 4@order'
    assert_equal "${#lines[@]}" 7
}

@test "a command that cannot start is charged nothing, and the tool says why" {
    put_count order 30
    touch plain
    sub 1 order --retry 0 -- ./missing
    assert_stderr 'cannot start ./missing: No such file'
    sub 1 order -- ./plain
    assert_stderr 'Permission denied'
    sub 1 order -- sh -c ./missing
    assert_stderr 'exit status 127'
    sub 1 order -- sh -c ./plain
    assert_stderr 'exit status 126'
    sub 0 order -- sh -c 'echo "$SAGABOX_ID $SAGABOX_ATTEMPT"'
    assert_output "$(seq -f '%g 1' 30)"
}

@test "a command that cannot start ends --follow too" {
    put_lines order a
    run -1 timeout -s KILL 10 mbox-sub order --follow -- ./missing
    run -1 timeout -s KILL 10 mbox-sub order --follow -- sh -c ./missing
    assert_pending order a
}

@test "a time-out stops the whole process group, with KILL if TERM is ignored" {
    put_lines order a
    script hang <<'END'
sh -c 'trap "" TERM; echo $$ >child; exec sleep 60' &
trap 'touch warned; exit 0' TERM
wait
END
    sub 1 order --retry 0 --timeout 500ms -- ./hang
    assert [ -e warned ]
    is_gone "$(cat child)"
    assert_stuck .reason 'timed out after 500ms; outcome unknown'
}

@test "a background child of a finished command holds up nothing, and is left alone" {
    put_lines order a
    handler <<<'(await go; touch lived) 3>&- &'
    mbox-sub order --publish result -- ./handler
    assert_pending order
    touch go
    eventually test -e lived
}

@test "the commands of a killed runner are stopped before the retry starts" {
    put_lines order a
    handler <<'END'
if [ "$SAGABOX_ATTEMPT" = 1 ]; then
    exec 2>/dev/null
    (trap 'sleep 0.2; echo stopped >>seen; exit' TERM; touch ready; await never) &
    wait
fi
END
    background mbox-sub order -- ./handler
    eventually test -e ready
    kill -KILL $!
    assert_exits 137 $!
    sub 0 order -- ./handler
    assert_file seen a stopped a
    assert_equal "$(leftovers)" ''
}

@test "commands that began together are settled apart, and a kill repeats only the unfinished" {
    put_count order 6
    handler <<'END'
case $SAGABOX_ID.$SAGABOX_ATTEMPT in
3.1 | 6.1) await never ;;
4.*) exit 65 ;;
esac
END
    has_two_running() {
        mbox-ls --json | jq -e 'select(.name == "order") | .active == 2' >/dev/null && has_lines seen 6
    }
    background mbox-sub order -j 6 -- ./handler
    eventually has_two_running
    kill -KILL $!
    assert_exits 137 $!
    sub 0 order -j 6 -- ./handler
    assert_equal "$(sort seen | paste -sd ' ')" '1 2 3 3 4 5 6 6'
    assert_stuck .ref 4@order
}

@test "S21: what a handler publishes appears only when it succeeds, as its input is settled" {
    put_lines order a
    handler <<'END'
echo "first $SAGABOX_ATTEMPT" | mbox-put -t result
echo "second $SAGABOX_ATTEMPT" | mbox-put -t result
mbox-sub result --peek
[ "$SAGABOX_ATTEMPT" = 2 ]
END
    sub 0 order -- ./handler
    assert_pending result
    assert_pending order a
    SAGABOX_CLOCK=+1m sub 0 order -- ./handler
    assert_output ''
    assert_pending result 'first 2' 'second 2'
    assert_pending order
}

@test "S21: killed at any sync, a handler's input is settled together with its output" {
    skip_if_postgres
    local n
    for n in 1 2 3 4 5; do
        rm -rf box
        mbox-sub order --declare
        put_lines order a
        run traced -e "inject=$(sqlite_sync):signal=KILL:when=$n" \
            mbox-sub order -q --publish result -- sh -c 'echo 1 | mbox-put -t result; echo 2'
        sub 0 order -q --publish result -- sh -c 'echo 1 | mbox-put -t result; echo 2'
        assert_pending result 1 2
    done
}

@test "a put with --now is published though the command fails" {
    put_lines order a
    sub 1 order -- sh -c 'echo now | mbox-put -q --now -t result; exit 65'
    assert_pending result now
}

@test "a staged put fails once its attempt is over" {
    put_lines order a
    handler <<<'(await go; echo late | mbox-put -t result; echo $? >status) >log 2>&1 3>&- &'
    sub 0 order -- ./handler
    touch go
    eventually has_lines status 1
    assert_file status 1
    assert_pending result
    assert_equal "$(leftovers)" ''
}

@test "--publish publishes stdout with the input's properties, unless it is empty" {
    printf 'a\nskip\n' | mbox-put -q -t order --split lines -p shop=x
    sub 0 order --publish result -- sh -c 'sed -n "/skip/!s/.*/{\"was\":\"&\"}/p"'
    assert_output "{\"box\":\"$(box_name)\",\"id\":3,\"type\":\"result\"}"
    sub 0 result --ack
    assert_equal "$(jq -c '[.props.shop, .format, .body]' <<<"$output")" '["x","json",{"was":"a"}]'
}

@test "--publish streams a large output, and one past the limit 'body' is bad" {
    head -c 3000000 /dev/urandom >large
    put_lines order a b
    sub 0 order --max 1 --publish result -- cat large
    sub 1 order --limit body=1M --publish result -- cat large
    assert_stderr body
    sub 0 result -- sh -c 'cmp - large && echo same'
    assert_output same
}

@test "the limit 'hops' ends a loop, of --publish or of staged puts" {
    put_lines ping a
    sub 1 ping --publish ping -- cat
    assert_equal "${#lines[@]}" 100
    assert_stderr hops
    put_lines pong a
    sub 1 pong --retry 0 -- sh -c 'mbox-put -t pong --limit hops=3'
    assert_stderr hops
}

@test "a delay starts the count of hops again" {
    put_lines tick a
    sub 0 tick --max 6 --wait --fast-forward -- \
        sh -c 'mbox-put -t tick --delay 1h --limit hops=3 && echo again'
    assert_equal "${#lines[@]}" 6
}

@test "a batch's output is as many hops away as its furthest message" {
    mbox-sub ping --declare
    put_lines ping near
    put_lines seed far
    sub 0 seed --publish ping -- cat
    sub 1 ping --limit hops=1 --batch 2 --body --publish result -- cat
    assert_stuck .ref 3@ping
    assert_pending result near
}

@test "a long run of quick commands keeps its order, and runs each once" {
    seq 1500 | mbox-put -q -t job --split lines
    run -0 mbox-sub job -- sh -c 'read -r n; echo "$n $SAGABOX_ATTEMPT"'
    assert_output "$(seq -f '%g 1' 1500)"
}

@test "an outage in a long run of quick commands leaves the rest untried" {
    seq 600 | mbox-put -q -t job --split lines
    script handle <<<'read -r n; echo "$n $SAGABOX_ATTEMPT" >>tried; [ "$n" -lt 500 ] || [ -e up ] || exit 75'
    run -0 mbox-sub job -- ./handle
    has_lines tried 500
    touch up
    SAGABOX_CLOCK=+1m run -0 mbox-sub job -- ./handle
    assert_equal "$(grep -v ' 1$' tried) $(wc -l <tried)" '500 2 601'
}

@test "one message whose command says 127 is charged nothing, and the others go on" {
    put_lines order a b c
    handler <<<'[ "$body" != a ] || exit 127'
    sub 1 order --retry 0 -- ./handler
    assert_file seen a b c
    sub 0 order -- sh -c 'echo "$(cat) $SAGABOX_ATTEMPT"'
    assert_output 'a 1'
}

@test "a command that has timed out publishes nothing, though it then exits 0" {
    put_lines order a
    sub 1 order --retry 0 --timeout 200ms --publish result -- \
        sh -c 'trap "exit 0" TERM; echo staged | mbox-put -t result; echo printed; sleep 60 & wait'
    assert_pending result
}

@test "a command need not read a large body" {
    head -c 3000000 /dev/zero | mbox-put -q -t order
    sub 0 order -- true
    assert_pending order
}

@test "a put into another box is not staged" {
    put_lines order a
    sub 1 order -- sh -c 'echo there | mbox-put -q -b other -t result; exit 65'
    SAGABOX=other assert_pending result there
}
