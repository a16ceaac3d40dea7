#!/usr/bin/env bats
# Ports: exec: destinations, backups, --once, and puts that wait for the outcome.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/delivery

@test "a port gets its type and what is addressed to it, and each outcome is printed" {
    handler <<<'echo response; case $body in bad) exit 65 ;; flaky) exit 1 ;; esac'
    mbox-send billing --to exec:./handler --declare
    put_lines billing good bad
    echo flaky | mbox-put -q --port billing
    send 1
    assert_line -n 0 "{\"box\":\"$(box_name)\",\"id\":1,\"port\":\"billing\",\"outcome\":\"ack\"}"
    assert_outcomes 1:ack 2:nack 3:retry
}

@test "with nothing to do, or with -q, nothing is printed" {
    run -0 mbox-send
    assert_output ''
    put_lines out a
    run -0 mbox-send out -q --to 'exec:cat >sent'
    assert_output ''
    assert_file sent a
}

@test "only the ports that are named are served" {
    mbox-send a -t order --to 'exec:echo a >>sent' --declare
    mbox-send b -t order --to 'exec:echo b >>sent' --declare
    put_lines order x
    send 0 b
    assert_file sent b
}

@test "a missing port is 66, and a bad destination is refused" {
    mbox-send bare --declare
    send 66 nowhere
    send 66 bare
    assert_stderr '--to'
    send 66 nowhere --retry 1
    send 64 out --to gopher://somewhere
    send 64 out --to exec:
    send 64 a b --to file:out/
    send 65 out --to 'file:out/{.id'
    send 65 out --to file:out/ --map '{'
    assert [ ! -e out ]
}

@test "exec: is shell text, never a template, and runs where it was declared" {
    mkdir home
    (cd home && mbox-send out --to 'exec:echo {.id} "$(cat)" >sent' --declare)
    put_lines out '{"id":"$(touch pwned)"}'
    send 0
    assert_file home/sent '{.id} {"id":"$(touch pwned)"}'
}

@test "--map sends another value, and a fault in it is a NACK" {
    put_lines out '{"net":10.10}' '{"net":"ten"}'
    send 1 out --map '{gross: .net * 2}' --to 'exec:cat >sent'
    assert_outcomes 1:ack 2:nack
    assert_file sent '{"gross":20.20}'
}

@test "a slow port delays no other" {
    handler <<<'await go'
    mbox-send slow -t order --to exec:./handler --declare
    mbox-send quick -t order --to 'exec:echo >>sent' --declare
    put_count order 3
    background mbox-send -q
    eventually has_lines sent 3
    eventually has_lines seen 1
    touch go
    assert_exits 0 $!
}

@test "a follower serves a port that is declared or changed later" {
    background mbox-send -q --follow
    eventually is_asleep $!
    mbox-send out --to 'exec:echo old >>sent' --declare
    put_lines out a
    eventually has_lines sent 1
    mbox-send out --to 'exec:echo new >>sent' --declare
    put_lines out b
    eventually has_lines sent 2
    assert_file sent old new
}

@test "S3: a message stays in the box until its destination has it" {
    put_lines out a
    send 0 out --to 'exec:[ -e up ] || exit 75; cat >>sent'
    assert_outcomes 1:retry
    SAGABOX_CLOCK=+2d send 0
    assert_outcomes 1:retry
    touch up
    SAGABOX_CLOCK=+2d1h send 0
    assert_outcomes 1:ack
    SAGABOX_CLOCK=+9d send 0
    assert_file sent a
}

@test "a new destination ends the old one's outage" {
    put_lines out a b
    send 0 out --to 'exec:exit 75' --retry-delay 10m
    send 0 out --to exec:true
    assert_outcomes 2:ack
}

@test "the backup gets a message after its retries, but not a bad one" {
    put_lines out failing bad
    handler <<<'[ "$body" = bad ] && exit 65; exit 1'
    send 1 out --to exec:./handler --backup 'file:unsent/{@id}' --retry 1 --wait --fast-forward
    assert_outcomes 1:retry 2:nack 1:ack
    assert_file seen failing bad failing
    assert_equal "$(ls unsent)" 1
}

@test "with a backup, an outage is sat out for a minute, and the primary is tried again later" {
    put_count out 20
    send 0 out --to 'exec:[ -e up ] || exit 75; cat >sent' --backup file:unsent/
    SAGABOX_CLOCK=+2m send 0
    assert_equal "$(find unsent -type f | wc -l)" 20
    touch up
    put_lines out later
    SAGABOX_CLOCK=+3m send 0
    assert_file sent later
}

@test "a backup that fails too has its own retries, and then the message is suspended" {
    put_lines out a
    send 1 out --to 'exec:echo first >>log; false' --backup 'exec:echo second >>log; exit 2' \
        --retry 1 --retry-delay 0s
    assert_file log first first second second
    assert_stuck .reason 'exit status 2'
}

@test "F11: an answer after the time-out is unknown, not failed, and is repeated with its key" {
    put_lines out a
    send 1 out --to 'exec:echo $SAGABOX_KEY >>keys; exec sleep 60' --timeout 300ms --retry 1 \
        --retry-delay 0s
    assert_equal "$(uniq -c keys | awk '{ print $1 }')" 2
    assert_stuck .reason 'timed out after 300ms; outcome unknown'
}

@test "F11: with --once there is no second send, not to the backup either" {
    put_lines out a
    handler <<<'exec sleep 60'
    send 1 out --to exec:./handler --backup exec:./handler --once --timeout 300ms --retry-delay 0s
    SAGABOX_CLOCK=+1d send 0
    assert_file seen a
    assert_stuck .reason 'in doubt: timed out after 300ms; outcome unknown'
}

@test "--once repeats what is known not to have happened" {
    put_lines out a
    handler <<<'case $SAGABOX_ATTEMPT in 1) exit 1 ;; 2) exit 75 ;; esac'
    send 0 out --to exec:./handler --once --wait --fast-forward
    assert_outcomes 1:retry 1:retry 1:ack
}

@test "--once lets a killed runner's command finish, and asks a person" {
    put_lines out a
    handler <<<'[ -e finished ] || { kill -KILL "$SAGABOX_RUNNER"; sleep 0.3; touch finished; }'
    run -137 sh -c 'exec mbox-send out --to exec:./handler --once >log 2>&1'
    send 1
    assert [ -e finished ]
    assert_file seen a
    assert_stuck '.reason[:8]' 'in doubt'
    poison-check 1@out --resume
    send 0
    assert_outcomes 1:ack
}

@test "an unknown outcome stays in doubt, though later attempts fail plainly" {
    put_lines out a
    send 1 out --to 'exec:exit $((SAGABOX_ATTEMPT == 1 ? 76 : 1))' --retry-delay 0s
    assert_stuck .reason 'exit status 1; outcome unknown'
}

@test "--acked sits out the retries, and returns once the destination has the message" {
    mbox-send out --to 'exec:[ $SAGABOX_ATTEMPT = 2 ] && cat >sent' --retry-delay 10ms --declare
    run -0 mbox-put -q --port out --acked <<<a
    assert_file sent a
}

@test "--acked waits for no notice of its input" {
    mbox-sub inputs -t sagabox.input --declare
    mbox-send out --to 'exec:cat >sent' --declare
    echo a >input
    run -0 mbox-put -q --port out --acked input
    assert_file sent a
}

@test "--acked closes a message that gets a NACK: it is not suspended, and no notice says so" {
    mbox-sub alerts -t sagabox.suspended --declare
    mbox-send out --to 'exec:exit 65' --declare
    run -1 mbox-put -q --port out --acked <<<a
    assert_output --partial 'exit status 65'
    refute_output --partial suspended
    assert_stuck .ref
    assert_pending alerts
}

@test "--acked leaves a message in doubt for a person" {
    mbox-send out --to 'exec:exit 76' --once --declare
    run -1 mbox-put -q --port out --acked <<<a
    assert_stuck .ref 1@out
}

@test "--acked does not call a repeated key delivered when the first got a NACK" {
    mbox-send out --to 'exec:grep -q good || exit 65' --declare
    run -0 mbox-put -q --port out --acked -k 1 <<<good
    run -0 mbox-put -q --port out --acked -k 1 <<<good
    run -1 mbox-put -q --port out --acked -k 2 <<<bad
    run -1 mbox-put -q --port out --acked -k 2 <<<bad
}

@test "--acked waits for another process that has taken its message" {
    handler <<<'[ "$body" = first ] && await go; [ "$body" = first ] || exit 65'
    mbox-send out --to exec:./handler --ordered --declare
    put_lines out first
    background mbox-send -q
    eventually has_lines seen 1
    background sh -c 'echo second >body; exec mbox-put -q --port out --acked body'
    eventually is_asleep $!
    touch go
    assert_exits 1 $!
    assert_stuck .ref
}

@test "--acked exits 1 if the port's command cannot start, and the message is kept" {
    mbox-send out --to exec:./handler --declare
    run -1 mbox-put -q --port out --acked <<<a
    handler
    send 0
    assert_file seen a
}

@test "--reset forgets the other settings, and keeps the port's only destination" {
    mkdir home
    (cd home && mbox-send out --to 'exec:cat >>sent' --map '"mapped"' --declare)
    put_lines out a
    send 0 out --reset
    assert_file home/sent a
    mbox-send out --reset --declare
    put_lines out b
    send 0 out
    assert_file home/sent a b
}

@test "--reset with an empty --to takes the destination away" {
    mbox-send out --to 'exec:cat >>sent' --declare
    send 64 out --to '' --declare
    send 64 out --reset --to ''
    send 0 out --reset --to '' --declare
    put_lines out a
    assert_pending out a
}

@test "--reset says so when a port goes back to its flow's destination" {
    printf '%s\n' 'flow f' "port out 'exec:cat >>flows'" 'receive m = f' 'send $m to out' >f.flow
    scope-run --declare f.flow
    mbox-send out --to 'exec:cat >>own' --declare
    send 0 out --reset --declare
    assert_stderr 'out: now delivers to the destination that its flow names'
    mbox-put -q --port out <<<a
    send 0 out
    assert_file flows a
}
