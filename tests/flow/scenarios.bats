#!/usr/bin/env bats
# The scenarios that define orchestration, as flows.
# shellcheck disable=SC2016

load ../lib/flow

@test "S2: a killed runner goes on from the last point, and no committed scope runs again" {
    flow <<'END'
scope one atomic
    run note one
end
run shell_key = sh -c 'echo "$SAGABOX_KEY $SAGABOX_ATTEMPT" >>keys; hang two'
run note three
END
    put 1
    touch hang-two
    kill_at two scope-run f.flow
    assert_state interrupted
    rm hang-two
    run -0 scope-run
    assert_did one two two three
    assert_state completed
    assert_equal "$(cut -d ' ' -f 1 keys | uniq | wc -l) $(cut -d ' ' -f 2 keys | paste -sd ,)" '1 1,2'
}

@test "S4: an atomic scope that succeeds keeps its variables" {
    flow <<'END'
set status = "starting"
scope update atomic
    set status = "updated"
end
run note $status
END
    put 1
    run -0 scope-run f.flow
    assert_did updated
}

@test "S5: an atomic scope that faults suspends the instance, and is not compensated" {
    flow <<'END'
set status = "starting"
scope update atomic
    set status = "updated"
    set x = 1 / 0
compensation
    run note undo
end
END
    put 1
    run -1 --separate-stderr scope-run f.flow
    assert_stderr 'f/1: suspended: expression: line 6'
    assert_did
    assert_state suspended
}

@test "S6: a catch sees the variables as they were before the atomic scope" {
    flow <<'END'
set status = "starting"
scope outer long-running
    scope update atomic
        set status = "updated"
        set x = 1 / 0
    compensation
        run note undo
    end
catch
    run note handler $status $error.name $error.scope
end
END
    put 1
    run -0 scope-run f.flow
    assert_did 'handler starting expression update'
    assert_state completed
}

# after_commit BODY HANDLER: a long-running scope that faults after BODY.
after_commit() {
    flow <<END
scope outer long-running
$1
    throw boom
catch
    run note handler
    $2
end
END
    put 1
    run -0 scope-run f.flow
    assert_state completed
}

atomic() {
    printf 'scope %s atomic\nrun note do %s\ncompensation\nrun note undo %s\nend\n' "$1" "$2" "$2"
}

@test "S7: a catch that does not say compensate undoes nothing" {
    after_commit "$(atomic a a)" ''
    assert_did 'do a' handler
    assert_equal "$(instance .undone)" 0
}

@test "S8: a catch that compensates its scope runs the compensation" {
    after_commit "$(atomic a a)" 'compensate outer'
    assert_did 'do a' handler 'undo a'
    assert_equal "$(instance .undone)" 1
}

@test "S9: two scopes are compensated second, then first" {
    after_commit "$(atomic a a; atomic b b)" compensate
    assert_did 'do a' 'do b' handler 'undo b' 'undo a'
}

@test "S10: each pass of a loop is compensated, last first, with its own values" {
    after_commit "for i in [1, 2, 3, 4, 5]
$(atomic a '$i')
end" compensate
    assert_did 'do '{1..5} handler 'undo '{5..1}
}

@test "S11: what a faulted atomic scope sent is never seen, and what it logged stays" {
    flow <<'END'
port out
scope a atomic
    send "secret" to out
    publish news "secret"
    shell 'echo secret | mbox-put -t news'
    log "about to fail"
    throw boom
end
END
    mbox-sub news --declare
    put 1
    run -1 --separate-stderr scope-run f.flow
    assert_output ''
    assert_stderr 'f/1: about to fail'
    assert_equal "$(bodies out; bodies news)" ''
    run -0 trace f/1 '"\(.event) \(.scope) \(.detail)"'
    assert_line 'log a about to fail'
    assert_line 'rollback a boom'
}

@test "S12: two sends in an atomic scope are unseen until its commit, and are one point" {
    flow <<'END'
port out
scope a atomic
    send "one" to out
    send "two" to out
    run hang inside
end
END
    put 1
    touch hang-inside
    background scope-run -q f.flow
    eventually did inside
    assert_equal "$(mbox-sub out --peek)" ''
    rm hang-inside
    wait $!
    assert_equal "$(bodies out | paste -sd ' ')" 'one two'
    assert_equal "$(points f/1)" 1
}

@test "S12: two bare sends are two points" {
    flow <<'END'
port out
send "one" to out
send "two" to out
END
    put 1
    run -0 scope-run f.flow
    assert_equal "$(jq -r .id <<<"$output" | paste -sd ' ')" '2 3'
    assert_equal "$(points f/1)" 2
}

# two_ports ACKED [BEFORE AFTER]: an atomic scope that sends to the ports a and b.
two_ports() {
    flow <<END
port a 'exec:note a' --retry 0
port b 'exec:note b' --retry 0
${2-}
scope both atomic
    send \$m to a $1
    send \$m to b $1
compensation
    run note undo \${delivered("a")} \${delivered("b")}
end
${3-}
END
    put 1
}

@test "S13: with plain sends, a failed port is suspended alone and the instance completes" {
    two_ports ''
    touch fail-a
    run -0 scope-run f.flow
    assert_did
    run -1 mbox-send
    assert_equal "$(sort did | paste -sd ' ')" 'a b'
    assert_state completed
    assert_equal "$(poison-check --json | jq -r .ref)" 2@a
}

@test "S14: when the first acked send fails, the second never leaves" {
    two_ports acked
    touch fail-a
    run -1 scope-run f.flow
    run -0 mbox-send
    assert_did a 'undo false false'
    assert_state suspended
    assert_equal "$(poison-check --json | jq -r .ref)" f/1
}

@test "S15: when the second acked send fails, the first stays delivered" {
    two_ports acked
    touch fail-b
    run -1 scope-run f.flow
    assert_did a b 'undo true false'
    assert_state suspended
}

@test "S16: a catch that compensates after a NACK completes the instance" {
    two_ports acked 'scope outer long-running' $'catch delivery\ncompensate\nend'
    touch fail-b
    run -0 scope-run f.flow
    assert_did a b 'undo true false'
    assert_state completed
    run -0 poison-check
}

@test "S19: a flow that is atomic persists once, at its end" {
    cat >f.flow <<'END'
flow f atomic
port out
receive m = f
run note one
send "a" to out
run note two
send "b" to out
END
    put 1
    run -0 scope-run f.flow
    assert_did one two
    assert_equal "$(points f/1)" 1
    assert_equal "$(bodies out | paste -sd ' ')" 'a b'
}

two_steps() {
    printf 'run note a\nundo note undo a\nrun note b\nundo note undo b\n'
}

@test "S20: compensate runs a flow's own compensation block" {
    { two_steps; printf 'compensation\nrun note whole $m\n'; } | flow
    put 7
    scope-run f.flow
    run -0 compensate f/1
    assert_did a b 'whole 7'
    assert_state compensated
}

@test "S20: with no block, compensate runs the children's" {
    two_steps | flow
    put 7
    scope-run f.flow
    run -0 compensate f/1
    assert_did a b 'undo b' 'undo a'
}

@test "S20: a caller runs the called flow's block, or else its children's" {
    { printf 'flow own\nreceive m\n'; two_steps; printf 'compensation\nrun note whole $m\n'; } >own.flow
    { printf 'flow plain\nreceive m\n'; two_steps; } >plain.flow
    flow <<'END'
call plain 1
call own 2
throw boom
END
    put 1
    run -1 scope-run f.flow own.flow plain.flow
    assert_did a b a b 'whole 2' 'undo b' 'undo a'
}

@test "S23: a message that kills the runner every time is suspended, and the rest go through" {
    flow <<'END'
shell '[ "$1" != 50 ] || { kill -KILL $PPID; exit 1; }; echo "$1" >>did' $m
END
    seq 100 | mbox-put -q -t f --split lines
    for _ in {1..12}; do
        scope-run f.flow 2>/dev/null && break
    done
    assert_equal "$(sort -nu did | paste -sd ' ')" "$(seq 100 | grep -vx 50 | paste -sd ' ')"
    run -1 poison-check --json
    assert_equal "$(jq -r '"\(.ref) \(.reason[:6])"' <<<"$output")" 'f/50 poison'
}

@test "S24: a compensation reverses a step and its side effect, from its recorded output" {
    script credit <<'END'
echo "$(($(cat "$1.balance") + $2))" >"$1.balance"
promoted=false
[ "$(cat "$1.balance")" -lt 1000 ] || [ -e "$1.premier" ] || { touch "$1.premier"; promoted=true; }
echo "{\"amount\": $2, \"promoted\": $promoted}"
END
    script uncredit <<'END'
echo "$(($(cat "$1.balance") - $2))" >"$1.balance"
[ "$3" = false ] || rm "$1.premier"
END
    flow <<'END'
run credit = ./credit $m.to $m.amount
undo ./uncredit $m.to $credit.amount $credit.promoted
run note debit
END
    echo 900 >ann.balance
    echo 5000 >bob.balance
    touch bob.premier fail-debit
    put '{"to": "ann", "amount": 200}'
    put '{"to": "bob", "amount": 200}'
    run -1 scope-run f.flow
    assert_equal "$(cat ann.balance bob.balance | paste -sd ' ') $(echo ./*.premier)" '900 5000 ./bob.premier'
}

@test "S25: a waiting instance is only rows, and a reply or its time-out wakes it" {
    flow <<'END'
scope wait long-running --timeout 3d
    receive r = reply by .to = $m.id
    run note answered $m.id $r.text
catch timeout
    run note gave up $m.id
end
END
    put '{"id": 1}'
    put '{"id": 2}'
    run -0 scope-run f.flow
    assert_state waiting waiting
    assert_equal "$(leftovers)" ''
    SAGABOX_CLOCK=+2d put '{"to": 2, "text": "yes"}' reply
    SAGABOX_CLOCK=+2d scope-run
    assert_did 'answered 2 yes'
    SAGABOX_CLOCK=+4d scope-run
    assert_did 'answered 2 yes' 'gave up 1'
    assert_state completed completed
}
