#!/usr/bin/env bats
# Correlation, convoys, ask, listen, delay, parallel branches and calls.
# shellcheck disable=SC2016

load ../lib/flow

@test "a reply that comes before its instance, or before its flow, is kept" {
    flow <<<$'receive r = reply by .to = $m.id\nrun note $m.id $r.text'
    put '{"to": 1, "text": "before the flow"}' reply
    scope-run f.flow
    put '{"to": 2, "text": "before the instance"}' reply
    put '{"id": 1}'
    put '{"id": 2}'
    run -0 scope-run -j 1
    assert_did '1 before the flow' '2 before the instance'
    run -0 mbox-ctl verify
}

@test "keys are compared as text, with numbers in their shortest form, and may be compound" {
    flow <<<$'receive r = reply by [.a, .b] = $m\nrun note $m'
    put '[42,"x"]'
    put '[7,"x"]'
    scope-run f.flow
    put '{"a": "42", "b": "x"}' reply
    put '{"a": "007", "b": "x"}' reply
    scope-run
    assert_did '[42,"x"]'
    put '{"a": 7.0, "b": "x"}' reply
    scope-run
    assert_state completed completed
}

@test "each reply goes to one instance, oldest first" {
    flow <<<$'receive r = reply by .k = "k"\nrun note $m $r.n'
    put first
    put second
    put third
    scope-run f.flow
    put '{"k": "k", "n": 1}' reply
    put '{"k": "k", "n": 2}' reply
    scope-run -j 1
    assert_did 'first 1' 'second 2'
    assert_state completed completed waiting
}

@test "replies that are put together find their waits, however many share a key" {
    flow <<<$'receive r = reply by .k = $m.k\npublish got [$m.n, $r.n]'
    mbox-sub got --declare
    # Key 0 has six waits, and each other key one. Key 1 gets two replies, and key 99 waits in vain.
    { printf '{"k":0,"n":%d}\n' {101..106} && seq 99 | sed 's/.*/{"k":&,"n":&}/'; } |
        mbox-put -q -t f --split lines
    scope-run -q f.flow
    { seq 98 -1 1 | sed 's/.*/{"k":&,"n":&}/' && printf '{"k":0,"n":%d}\n' {101..107} &&
        echo '{"k":1,"n":200}'; } | mbox-put -q -t reply --split lines
    scope-run -q
    assert_equal "$(bodies got | sort -V)" "$(printf '%s\n' {1..98} {101..106} | sed 's/.*/[&,&]/')"

    printf '%s\n' '{"k":1,"n":200}' '{"k":0,"n":107}' '{"k":0,"n":108}' |
        mbox-put -q -t f --split lines
    scope-run -q
    assert_equal "$(bodies got | sort)" $'[107,107]\n[200,200]'
    run -0 mbox-ctl verify
}

@test "many instances that each have much mail read all of it" {
    { echo parallel && for type in a b c d e; do
        printf 'branch\n    receive %s = %s by .id = $m\n' $type $type
    done && printf 'end\npublish got $a.id + $b.id + $c.id + $d.id + $e.id\n'; } | flow
    mbox-sub got --declare
    seq 20 | mbox-put -q -t f --split lines
    scope-run -q f.flow
    for type in a b c d e; do seq -f '{"id":%.0f}' 20 | mbox-put -q -t $type --split lines; done
    scope-run -q
    assert_equal "$(bodies got | sort -n)" "$(seq 5 5 100)"
    run -0 mbox-ctl verify
}

@test "a reply with a null key is suspended" {
    flow <<<'receive r = reply by .to = $m'
    scope-run --declare f.flow
    run -1 put '{"from": 1}' reply
    assert_equal "$(poison-check --json | jq -r .ref)" 1@f
}

@test "a reply that nobody claims is reported, suspended after a week, and can be resumed" {
    flow <<<$'receive r = reply by .to = $m\nrun note got'
    scope-run --declare f.flow
    put '{"to": "x"}' reply
    run -0 poison-check
    SAGABOX_CLOCK=+1h run -1 poison-check
    SAGABOX_CLOCK=+6d run -0 scope-run
    SAGABOX_CLOCK=+8d run -1 scope-run
    put x
    scope-run
    assert_did
    poison-check --resume 1@f
    scope-run
    assert_did got
}

@test "a reply that was kept under a key which the flow has since mended is received" {
    flow <<<'receive r = reply by .typo = $m.id'
    scope-run --declare f.flow
    put '{"typo": 0, "order": 5}' reply
    flow <<<'receive r = reply by .order = $m.id'
    scope-run --declare f.flow
    put '{"id": 5}'
    run -0 scope-run
    assert_state completed
}

@test "a where on a reply may use variables, and what it turns down goes to another instance" {
    flow <<<$'receive r = bid by .lot = "lot" where .price >= $m.least\nrun note $m.least $r.price'
    put '{"least": 100}'
    put '{"least": 10}'
    scope-run f.flow
    for price in 5 50 500; do
        put "{\"lot\": \"lot\", \"price\": $price}" bid
    done
    scope-run
    assert_equal "$(sort did | paste -sd ,)" '10 50,100 500'
    run -0 mbox-ctl verify
}

@test "a convoy has one live instance for each key, and what it leaves starts another" {
    cat >f.flow <<'END'
flow f
receive m = part by .order
set parts = $m.n
while not ($m.last // false)
    receive m = part by .order
    set parts = $parts ++ $m.n
end
run note $m.order $parts
END
    scope-run --declare f.flow
    printf '{"order": "%s", "n": "%s", "last": %s}\n' A 1 false B 1 false A 2 false A 3 true A 4 false |
        mbox-put -q -t part --split lines
    scope-run
    assert_did 'A 123'
    printf '{"order": "%s", "n": "%s", "last": true}\n' A 5 B 2 | mbox-put -q -t part --split lines
    scope-run -j 1
    assert_equal "$(sort did | paste -sd ,)" 'A 123,A 45,B 12'
    assert_state completed completed completed
    run -0 mbox-ctl verify
}

@test "each instance of a convoy has its whole trail, whoever began beside it" {
    printf 'flow f\nreceive m = f by .k\nrun true\n' >f.flow
    scope-run --declare f.flow
    printf '{"k":%d}\n' 1 2 1 3 | mbox-put -q -t f --split lines
    printf '{"k":%d}\n' 4 5 4 6 | mbox-put -q -t f --split lines
    scope-run -q -j 8
    for id in {1..8}; do trace "f/$id" .event | xargs; done | uniq >trails
    assert_equal "$(wc -l <trails)" 1
    grep -q 'started.* step.* completed' trails
    mbox-ctl verify
}

@test "a suspended instance holds up its convoy's key, until it is discarded" {
    printf 'flow f\nreceive m = f by .k\nrun note $m.n\n' >f.flow
    scope-run --declare f.flow
    touch fail-a
    printf '{"k": %s, "n": "%s"}\n' 1 a 1 b 2 c | mbox-put -q -t f --split lines
    run -1 scope-run -j 1
    assert_did a c
    poison-check --discard f/1
    run -0 scope-run
    assert_did a c b
}

@test "ask gets the response of a command, and a NACK is a fault" {
    flow <<'END'
port quote 'exec:jq -ec "{price: (.qty * 3)}"' --retry 0
ask answer = $m to quote
run note $answer.price
scope s
    ask answer = "nonsense" to quote
catch delivery
    run note refused
end
END
    put '{"qty": 4}'
    run -0 scope-run f.flow
    assert_did 12 refused
    run -0 poison-check
}

@test "instances that go on together each get their whole response, small or large" {
    printf 'flow f\nport echo exec:cat\nreceive m = f\nask r = $m to echo\npublish got $r\n' >f.flow
    mbox-sub got --declare
    printf '{"pad":"%0*d"}\n' 10 1 9000 2 20 3 5000 4 30 5 >lines
    mbox-put -q -t f --split lines lines
    scope-run -q -j 5 f.flow
    bodies got | sort | cmp - <(sort lines)
}

@test "listen takes the first to happen, and leaves the other replies alone" {
    flow <<'END'
listen
on receive r = answer by .id = $m where .ok
    run note $m yes
on receive r = answer by .id = $m where not .ok
    run note $m no
on receive r = cancel by .id = $m
    run note $m cancelled
on delay 1h
    run note $m silence
end
END
    for id in a b c d; do put "$id"; done
    scope-run f.flow
    put '{"id": "a", "ok": false}' answer
    put '{"id": "b"}' cancel
    SAGABOX_CLOCK=+1m put '{"id": "b", "ok": true}' answer
    SAGABOX_CLOCK=+2h put '{"id": "c", "ok": true}' answer
    SAGABOX_CLOCK=+3h scope-run
    assert_equal "$(sort did | paste -sd ,)" 'a no,b cancelled,c silence,d silence'
    assert_equal "$(SAGABOX_CLOCK=+3h poison-check --json | jq -r .ref | sort | paste -sd ' ')" '7@f 8@f'
    run -0 mbox-ctl verify
}

@test "delay and delay until wait as rows, and --fast-forward skips them" {
    flow <<'END'
delay 2h
run note one
delay until now() + 3d
run note two
delay until "2001-01-01T00:00:00Z"
run note three
END
    put 1
    run -0 scope-run f.flow
    SAGABOX_CLOCK=+119m scope-run
    assert_did
    assert_regex "$(instance .deadline)" '^20'
    run -0 scope-run --wait --fast-forward
    assert_did one two three
}

@test "branches really overlap, and share variables" {
    flow <<'END'
parallel
branch
    shell 'touch a; until [ -e b ]; do sleep 0.01; done'
    set x = 1
branch
    shell 'touch b; until [ -e a ]; do sleep 0.01; done'
    set y = 2
end
run note ${$x + $y}
END
    put 1
    run -0 scope-run -j 2 f.flow
    assert_did 3
}

@test "a fault stops the other branches, and all is undone in reverse order of commit" {
    flow <<'END'
parallel
branch
    scope left long-running
        run note a
        undo note undo a
        shell 'until grep -qx b did; do sleep 0.01; done; sleep 0.1; note c'
        undo note undo c
        run hang forever
    end
branch
    shell 'until grep -qx a did; do sleep 0.01; done; sleep 0.1; note b'
    undo note undo b
    shell 'until grep -qx forever did; do sleep 0.01; done; exit 1'
branch
    receive r = reply by .id = 1
end
END
    touch hang-forever
    put 1
    run -1 scope-run -j 4 f.flow
    assert_did a b c forever 'undo c' 'undo b' 'undo a'
    run -0 mbox-ctl verify
}

@test "a branch gets its reply while another runs a step" {
    flow <<'END'
parallel
branch
    run hang long
branch
    receive r = reply by .id = 1
    shell 'rm hang-long'
end
END
    touch hang-long
    put 1
    background scope-run -j 2 f.flow
    eventually did long
    put '{"id": 1}' reply
    wait $!
    assert_state completed
}

@test "for -j runs passes at once, each with its own variables and its own undo" {
    flow <<'END'
set x = "outer"
for -j 3 n in [1, 2, 3, 4]
    set x = $n * 10
    run hang pass $x
    undo note undo $x
end
run note $x
throw boom
END
    touch hang-pass
    put 1
    background scope-run -j 8 f.flow
    eventually has_lines did 3
    assert_equal "$(sort did | paste -sd ,)" 'pass 10,pass 20,pass 30'
    rm hang-pass
    wait $! || true
    assert_equal "$(tail -n +4 did | head -n 2 | paste -sd ,)" 'pass 40,outer'
    assert_equal "$(tail -n 4 did | sort | paste -sd ,)" 'undo 10,undo 20,undo 30,undo 40'
}

@test "call runs another flow as a scope, with its result, its waits and its faults" {
    cat >child.flow <<'END'
flow child
receive order
receive r = reply by .id = $order.id
for n in [1, 2]
    scope s long-running
        if $r.ok
            return {twice: $order.id * 2}
        end
    end
end
throw refused "by " ++ $r.who
END
    flow <<'END'
scope s long-running
    call result = child $m
    run note $result.twice
catch refused
    run note $error.message
end
END
    put '{"id": 4}'
    put '{"id": 5}'
    scope-run f.flow child.flow
    put '{"id": 4, "ok": true}' reply
    put '{"id": 5, "ok": false, "who": "bob"}' reply
    scope-run -j 1 f
    assert_did 8 'by bob'
}

@test "start runs another flow on its own" {
    printf 'flow child\nreceive m\nrun note child $m.n\nthrow boom\n' >child.flow
    flow <<<$'start child {n: 1}\nrun note parent'
    put 1
    run -1 scope-run f.flow child.flow
    assert_equal "$(instance '"\(.flow) \(.state)"' | sort | paste -sd ,)" 'child suspended,f completed'
}

@test "a call of a flow that is not deployed waits for it, and undoes nothing" {
    flow <<<$'run note a\nundo note undo\ncall child 1'
    put 1
    run -1 --separate-stderr scope-run f.flow
    assert_stderr "no flow named 'child'"
    printf 'flow child\nreceive m\nrun note child\n' >child.flow
    run -0 scope-run f child.flow
    assert_did a child
}

@test "calls that never end stop at the limit on blocks" {
    flow <<<'call f $m'
    put 1
    run -1 --separate-stderr scope-run f.flow
    assert_stderr "limit 'blocks'"
}

@test "a compensation in a branch may terminate the instance" {
    flow <<'END'
parallel
branch
    scope s long-running
        scope a atomic
        compensation
            terminate "enough"
        end
        throw boom
    catch
        compensate
    end
branch
    delay 1d
end
END
    put 1
    run -0 scope-run f.flow
    assert_state terminated
}
