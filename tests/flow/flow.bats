#!/usr/bin/env bats
# Statements, steps, versions and ports of flows.
# shellcheck disable=SC2016

load ../lib/flow

@test "the pipeline works the first time: a zipped CSV in a spool comes out as files" {
    mkdir in
    printf 'id,total\n1,19.90\n2,0\n3,5\n' >orders.csv
    zip -q in/orders.zip orders.csv
    cat >order.flow <<'END'
flow order
port out file:out/{.id}.json
receive order = order where .total > 0
send {id: $order.id, twice: $order.total * 2, from: $order@file} to out
END
    run -0 bash -o pipefail -c \
        'mbox-put -t order --spool in/ --settle 0 --unpack --split csv | scope-run order.flow | mbox-send'
    assert_equal "$(jq -r .outcome <<<"$output" | paste -sd ' ')" 'ack ack'
    assert_equal "$(cat out/1.json)" '{"id":"1","twice":39.80,"from":"orders.csv"}'
    assert_equal "$(echo out/*)" 'out/1.json out/3.json'
}

@test "a flow that a run deploys takes what its stdin announces, though another took it too" {
    mbox-sub other -t f --declare
    flow <<<'run note $m'
    put old
    echo new | mbox-put -t f | scope-run f.flow
    assert_did new
}

@test "a run with nothing to do prints nothing" {
    flow <<<'run note $m'
    run -0 scope-run f.flow
    assert_output ''
    run -0 scope-run
    assert_output ''
}

@test "if, while and for choose and repeat" {
    flow <<'END'
for n in $m
    if $n < 2
        run note small $n
    elif $n < 3
        run note middle $n
    else
        run note large $n
    end
end
set i = 0
while $i < 2
    set i = $i + 1
    run note pass $i
end
for x in null
    run note never
end
for x in "one"
    run note $x
end
END
    put '[1, 2, 3]'
    run -0 scope-run f.flow
    assert_did 'small 1' 'middle 2' 'large 3' 'pass 1' 'pass 2' one
}

@test "message data stays one argument, and never becomes shell text" {
    flow <<'END'
run printf '[%s]\n' $m.text "x${$m.text}y"
shell 'printf "%s\n" "$1" >>did' $m.text
END
    put '{"text": "a b; $(touch hacked) *"}'
    run -0 --separate-stderr scope-run f.flow
    assert_output ''
    assert_stderr '[a b; $(touch hacked) *]'
    assert_stderr '[xa b; $(touch hacked) *y]'
    assert_did 'a b; $(touch hacked) *'
    [[ ! -e hacked ]]
}

@test "a step gets the message, its properties and the flow's directory" {
    mkdir flows
    flow <<'END'
shell 'cat >stdin; echo "$SAGABOX_ID $SAGABOX_TYPE $SAGABOX_PROP_shop" >env'
run out = printf 'two\nlines\n'
shell 'cat >again' < $out
run note ${length($out)}
END
    mv f.flow flows/
    printf '{"a":  1}\n' | mbox-put -q -t f -p shop=east
    run -0 scope-run flows/f.flow
    assert_file flows/stdin '{"a":  1}'
    assert_file flows/env '1 f east'
    assert_equal "$(wc -c <flows/again)" 10
    assert_did 9
}

@test "a missing field passed to a command is a fault that names it" {
    flow <<<'run note $m.nope'
    put '{}'
    run -1 --separate-stderr scope-run f.flow
    assert_stderr 'expression: line 3: $m.nope'
    assert_did
}

@test "a NUL in an argument is a fault, not a shorter argument" {
    flow <<<'run --retry 5 note $m.text'
    put '{"text": "a\u0000b"}'
    run -1 --separate-stderr scope-run f.flow
    assert_stderr NUL
    assert_did
}

@test "a step is retried with one key, and each step and undo has its own" {
    flow <<'END'
shell 'echo "a $SAGABOX_KEY" >>keys'
undo shell 'echo "undo $SAGABOX_KEY" >>keys; echo "a $SAGABOX_STEP_KEY" >>keys'
shell --retry 2 'echo "b $SAGABOX_KEY" >>keys; note try $SAGABOX_ATTEMPT; exit 3'
END
    put 1
    run -0 scope-run f.flow
    assert_did 'try 1'
    assert_equal "$(instance '"\(.state) \(.waiting_for)"')" 'waiting a retry of shell'
    run -1 scope-run --wait --fast-forward
    assert_did 'try '{1..3}
    assert_equal "$(sort -u keys | cut -d ' ' -f 1 | paste -sd ' ')" 'a b undo'
    assert_equal "$(cut -d ' ' -f 2 keys | sort -u | wc -l)" 3
}

@test "status 75 is retried and not counted, and 65 is not retried" {
    flow <<'END'
shell 'note away $SAGABOX_ATTEMPT; [ $SAGABOX_ATTEMPT = 3 ] || exit 75'
shell --retry 5 'note bad; exit 65'
END
    put 1
    run -1 scope-run --wait --fast-forward f.flow
    assert_did 'away '{1..3} bad
}

@test "a command that cannot start undoes nothing, and the next run goes on" {
    flow <<'END'
run note a
undo note undo a
run ./later
END
    put 1
    run -1 --separate-stderr scope-run f.flow
    assert_stderr 'cannot start ./later'
    run -1 poison-check
    script later <<<'note later $SAGABOX_ATTEMPT'
    run -0 scope-run
    assert_did a 'later 1'
    assert_state completed
}

@test "F14: a step that books and then hangs is killed, reaped and in doubt" {
    flow <<'END'
scope s long-running
    shell --timeout 100ms 'note booked; echo $$ >pid; sleep 60'
    undo note cancel
catch timeout
    compensate
    run note caught
end
END
    put 1
    run -0 scope-run f.flow
    assert_did booked caught
    run ! kill -0 "$(cat pid)"
    run -1 poison-check --json
    assert_regex "$(jq -r '"\(.ref) \(.reason)"' <<<"$output")" '^f/1 .*in doubt'
    run -0 compensate --in-doubt f/1
    assert_did booked caught cancel
    run -0 poison-check
}

@test "F17: a step's retry does not wait for a clock that has gone back" {
    flow <<<'run --retry 1 --retry-delay 60s note step'
    touch fail-step
    put 1
    scope-run f.flow
    rm fail-step
    SAGABOX_CLOCK=-1d scope-run
    assert_did step step
    assert_state completed
}

@test "F20: a timed-out step's grandchild never writes" {
    flow <<'END'
shell --timeout 200ms '(trap "" TERM; echo $(sh -c "echo \$PPID") >pid; hang child; note wrote) & wait'
END
    touch hang-child
    put 1
    run -1 scope-run f.flow
    has_ended "$(cat pid)"
    assert_did child
}

@test "SIGTERM lets a step finish, starts no other and charges nothing" {
    flow <<'END'
run hang one
shell 'note two $SAGABOX_ATTEMPT'
END
    put 1
    touch hang-one
    background scope-run -f f.flow
    eventually did one
    kill -TERM $!
    rm hang-one
    wait $!
    run -0 scope-run
    assert_did one 'two 1'
}

@test "what a step puts is published with its success, and dropped with its failure" {
    flow <<<'shell --retry 1 --retry-delay 0 '\''echo $SAGABOX_ATTEMPT | mbox-put -t out; [ $SAGABOX_ATTEMPT = 2 ]'\'
    put 1
    run -0 --separate-stderr scope-run f.flow
    assert_equal "$(jq -r .type <<<"$output")" out
    assert_equal "$(bodies out)" 2
}

@test "a message is sent on byte for byte, with its properties and those of with" {
    flow <<'END'
port out
send $m to out with {b: "new", c: 3}
publish note "text" with {d: "4"}
END
    printf '{ "n": 1.50 }' | mbox-put -q -t f -p a=1 -p b=old
    scope-run -q f.flow
    assert_equal "$(mbox-ls body 2)" '{ "n": 1.50 }'
    assert_equal "$(mbox-sub out --peek | jq -cS .props)" '{"a":"1","b":"new","c":3}'
    assert_equal "$(mbox-sub note --peek | jq -c '[.body, .props.d]')" '["text","4"]'
}

@test "a large body and a large variable pass through a flow that waits" {
    flow <<'END'
port out file:out/big
run text = head -c 300000 /dev/zero
delay 1h
shell 'wc -c >size' < $text
send $m to out
END
    head -c 3000000 /dev/urandom >big
    mbox-put -q -t f big
    scope-run f.flow
    SAGABOX_CLOCK=+2h scope-run | mbox-send -q
    assert_file size 300000
    cmp big out/big
}

@test "a flow that feeds itself is stopped by the limit on hops" {
    flow <<<'publish f $m'
    put 1
    run -1 --separate-stderr scope-run -q --limit hops=5 f.flow
    assert_stderr "limit 'hops'"
    assert_equal "$(instance .state | sort | uniq -c | xargs)" '5 completed 1 suspended'
}

@test "suspend waits for a person, and the flow goes on after it" {
    flow <<'END'
run note before
suspend "approve " ++ $m
run note after
END
    put order-7
    run -1 scope-run f.flow
    assert_equal "$(instance .reason)" 'approve order-7'
    poison-check --resume f/1
    run -0 scope-run
    assert_did before after
}

@test "terminate ends the instance with no compensation" {
    flow <<'END'
run note a
undo note undo a
terminate "enough"
run note never
END
    put 1
    run -0 scope-run f.flow
    assert_did a
    assert_equal "$(instance '"\(.state) \(.reason)"')" 'terminated enough'
    run -1 compensate f/1
    run -0 poison-check
}

@test "F16: an edited flow is a new version, and waiting instances finish on their own" {
    flow <<'END'
receive r = old-reply by .id = $m.id
run note one $m.id
END
    put '{"id": 1}'
    scope-run f.flow
    flow <<'END'
run note two $m.id
END
    put '{"id": 2}'
    scope-run f.flow
    put '{"id": 1}' old-reply
    scope-run f.flow
    assert_did 'two 2' 'one 1'
    assert_equal "$(instance .version | paste -sd ' ')" '1 2'
}

@test "a destination that is bound by hand overrides the flow's, and survives redeployment" {
    flow <<<$'port out file:real/\nsend $m to out'
    scope-run --declare f.flow
    mbox-send out --to 'exec:cat >>mocked' --declare
    echo '# edited' >>f.flow
    put hello
    scope-run f.flow | mbox-send -q
    assert_file mocked hello
    assert_equal "$(ls real)" ''
}

@test "two flows that disagree about a port are refused, and nothing is deployed" {
    flow a <<<$'port out file:one/\nsend $m to out'
    flow b <<<$'port out file:two/\nsend $m to out'
    run -65 --separate-stderr scope-run --declare a.flow b.flow
    assert_stderr 'disagree about the port out'
    assert_equal "$(mbox-ls flows --json)" ''
    flow b <<<$'port out\nsend $m to out'
    run -0 scope-run --declare a.flow b.flow
    put hello b
    scope-run | mbox-send -q
    assert_equal "$(cat one/*)" hello
}

@test "a name that is another kind's, a missing file and an unknown flow are refused" {
    mbox-sub f --declare
    flow <<<'log 1'
    run -64 scope-run f.flow
    run -66 scope-run nope.flow
    run -66 --separate-stderr scope-run nope
    assert_stderr 'no flow of that name'
    run -64 scope-run --undo true f.flow
    run -64 scope-run --wait name -- true
}

@test "a malformed flow is 65, and leaves no box" {
    flow <<<'sned 1 to out'
    run -65 --separate-stderr scope-run f.flow
    assert_stderr 'f.flow:3:1'
    [[ ! -e box ]]
}

@test "a box that others can write runs nothing without --trust" {
    skip_if_postgres
    flow <<<'run note ran'
    put 1
    chmod g+w box
    run -1 scope-run f.flow
    assert_did
    run -0 scope-run --trust f.flow
    assert_did ran
}

@test "-j bounds how many steps run at once, and overlapping runs share the work" {
    flow <<<'run hang all $m'
    seq 5 | mbox-put -q -t f --split lines
    touch hang-all
    background scope-run -j 2 f.flow
    local first=$!
    eventually has_lines did 2
    background scope-run -j 1
    eventually has_lines did 3
    assert_equal "$(instance .state | grep -c running)" 3
    rm hang-all
    wait "$first" $!
    assert_equal "$(sort did | paste -sd ,)" 'all 1,all 2,all 3,all 4,all 5'
}

@test "--follow is woken by a commit and by a timer, and sleeps between them" {
    flow <<<$'delay 50ms\nrun note $m'
    background env ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0" \
        strace -f -o calls -e trace=poll scope-run -f f.flow
    is_deployed() { [[ $(mbox-ls flows --json) ]]; }
    eventually is_deployed
    put a
    eventually did a
    eventually grep -qE 'poll\(.*, [0-9]{6,}$' calls # only the next purge is ahead
    put b
    eventually did b
    kill -TERM "$(head -n 1 calls | cut -d ' ' -f 1)"
    wait $!
}

@test "a long run of quick steps runs each once, even when it is stopped on the way" {
    flow <<<$'shell \'echo "a $1 $SAGABOX_ATTEMPT" >>did\' $m\nshell \'echo "b $1 $SAGABOX_ATTEMPT" >>did\' $m'
    seq 700 | mbox-put -q -t f --split lines
    background scope-run -f -j 2 f.flow
    eventually did 'a 300 1'
    kill -TERM $!
    wait $!
    run -0 scope-run -j 2
    assert_equal "$(sort did)" "$({ seq -f 'a %g 1' 700; seq -f 'b %g 1' 700; } | sort)"
}
