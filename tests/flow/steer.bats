#!/usr/bin/env bats
# What steers flows: --max-instances, a step's --rate and --concurrency, priorities and expiry.
# shellcheck disable=SC2016,SC2030,SC2031

load ../lib/flow

# waiter LIMIT: a flow whose instances note their id, and end when a `go` with that id comes.
waiter() {
    cat >f.flow <<END
flow f --max-instances $1
receive m = f
run note "begin \${\$m.id}"
receive go = go by .id = \$m.id
run note "end \${\$m.id}"
END
    scope-run --declare f.flow
}

# ids TYPE FIRST LAST [OPTION]...
ids() {
    seq -f '{"id":%g}' "$2" "$3" | mbox-put -q -t "$1" --split lines "${@:4}"
}

# Writes `alone NAME WORD`, which notes the word, and "overlap" if another of that name runs.
write_alone() {
    script alone <<'END'
mkdir "$BATS_TEST_TMPDIR/in-$1" || note overlap
sleep 0.02
rmdir "$BATS_TEST_TMPDIR/in-$1"
note "$2"
END
}

@test "a full flow begins no more instances, says so, and goes on with those that it has" {
    waiter 2
    ids f 1 5
    scope-run -j1
    assert_did 'begin 1' 'begin 2'
    run mbox-ls flows
    assert_output --regexp 'f +1 +3 .*full'
    run mbox-trace 3
    assert_output --partial 'it waits because f has reached its --max-instances'
    ids go 2 2
    scope-run -j1 --wait
    assert_did 'begin 1' 'begin 2' 'end 2' 'begin 3'
    mbox-ctl verify
}

@test "urgent and delayed messages that wait for a place hold up no live instance" {
    printf 'flow f --max-instances 1\nreceive m = f\nrun note $m.id\ndelay 1h\nreceive go = go by .id = $m.id\nrun note end\n' >f.flow
    scope-run --declare f.flow
    ids f 1 1 --priority -1
    scope-run
    ids f 2 2 --delay 1m
    ids f 3 3 --priority 7
    ids go 1 3
    scope-run --wait --fast-forward
    assert_did 1 end 3 end 2 end
    mbox-ctl verify
}

@test "a suspended instance keeps its place, and a redeploy changes the limit for all versions" {
    waiter 1
    touch 'fail-begin 1'
    ids f 1 4
    run -1 scope-run -j1
    assert_did 'begin 1'
    waiter 3
    scope-run -j1
    assert_did 'begin 1' 'begin 2' 'begin 3'
    mbox-ctl terminate f/1
    scope-run -j1
    assert_did 'begin 1' 'begin 2' 'begin 3' 'begin 4'
}

@test "a full flow's convoy still gets its messages, and a call needs no place" {
    printf 'flow g --max-instances 1\nreceive m\nrun note called\n' >g.flow
    cat >f.flow <<'END'
flow f --max-instances 1
receive a = f by .k
call g $a
receive b = f by .k
run note $a.n $b.n
END
    scope-run --declare f.flow g.flow
    put '{"k":1,"n":1}'
    put '{"k":2,"n":2}'
    put '{"k":2,"n":3}'
    scope-run
    put '{"k":1,"n":4}'
    scope-run
    assert_did called '1 4' called '2 3'
}

@test "runs that share a flow keep to its --max-instances, and a kill frees no place" {
    printf 'flow f --max-instances 2\nreceive m = f\nrun hang $m.id\nreceive go = go by .id = 0\n' >f.flow
    scope-run --declare f.flow
    ids f 1 40
    touch hang-1
    kill_at 1 scope-run -j1
    rm hang-1
    background scope-run -j4
    local other=$!
    scope-run -j4
    wait "$other"
    assert_equal "$(instance .state | xargs)" 'waiting waiting'
    mbox-ctl verify
}

@test "a step's --rate holds across runs, and those that wait go by priority and age" {
    flow <<<'run --rate 2/1h note $m.id'
    scope-run --declare f.flow
    ids f 1 4
    scope-run -j1
    ids f 5 5 --priority 1
    scope-run -j1
    assert_did 1 2
    run mbox-ls instances
    assert_output --partial 'its turn to run note'
    scope-run -j1 --wait --fast-forward
    assert_did 1 2 5 3 4
    mbox-ctl verify
}

@test "instances that wait for one step do not keep others from theirs" {
    flow <<'END'
if $m.id < 50
    run --rate 1/1h note slow
else
    run note quick
end
END
    scope-run --declare f.flow
    ids f 1 50
    scope-run -j1
    assert_did slow quick
}

@test "a step's --concurrency holds across runs, branches and the flows that call it" {
    write_alone
    printf 'flow g\nreceive m\nrun --concurrency 1 alone g $m\n' >g.flow
    flow <<<$'for -j 2 n in [1, 2]\ncall g $n\nend'
    flow h <<<'call g 3'
    scope-run --declare f.flow g.flow h.flow
    ids f 1 4
    ids h 1 4
    background scope-run -j4 --wait h
    local other=$!
    scope-run -j4 --wait f
    wait "$other"
    assert_equal "$(sort did | xargs)" '1 1 1 1 2 2 2 2 3 3 3 3'
    assert_equal "$(instance .state | uniq)" completed
}

@test "a killed run's place at a step comes back to a run that is waiting for it" {
    printf 'flow g\nreceive m\nrun --concurrency 1 hang $m\n' >g.flow
    flow <<<'call g "first"'
    flow h <<<'call g "second"'
    scope-run --declare f.flow g.flow h.flow
    touch hang-first
    put 1
    background scope-run f
    local first=$!
    eventually did first
    put 1 h
    scope-run h
    assert_did first
    background scope-run --wait h
    local second=$!
    kill -KILL "$first"
    wait "$second"
    assert_did first second
}

@test "a scope's time-out ends the wait for a step, and an undo can have limits too" {
    flow <<'END'
scope s long-running --timeout 1m
    run note did
    undo --concurrency 1 note undid
    run --rate 1/1d true
catch timeout
    compensate
end
END
    scope-run --declare f.flow
    ids f 1 2
    scope-run -j1 --wait --fast-forward
    assert_did did did undid
}

@test "a run does not wait for the turn of an instance that has ended" {
    flow <<<'run --rate 1/1d note $m.id'
    scope-run --declare f.flow
    ids f 1 3
    scope-run -j1
    mbox-ctl terminate f/2 f/3
    timeout 60 scope-run --wait
    assert_did 1
}

@test "limits that cannot be kept are refused" {
    local case
    for case in $'run --rate soon true|is not a rate' $'run --concurrency 0 true|--concurrency' \
        $'scope s atomic\nrun --rate 1/s true\nend|cannot wait for its turn' \
        $'scope s --max-instances 1\nrun true\nend|has no option' \
        $'run true\nundo --rate 1/s send 1 to p|does not apply to a send'; do
        flow <<<"${case%|*}"
        run ! --separate-stderr scope-run --check f.flow
        assert_stderr "${case#*|}"
    done
}

@test "an expired message begins no instance and answers no wait, but an instance never expires" {
    waiter 9
    ids f 1 1 --expires 1ms
    ids f 2 2 --expires 1h
    ids go 2 2 --expires 1ms
    scope-run
    assert_did 'begin 2'
    assert_equal "$(trace 1 .event | tail -1) $(trace 3 .event | tail -1)" 'expired expired'
    ids go 2 2 --delay 2h
    scope-run --wait --fast-forward
    assert_did 'begin 2' 'end 2'
    poison-check
    mbox-ctl verify
}

@test "a caller is told that a question has expired" {
    flow <<<'reply 1'
    scope-run --declare f.flow
    background sh -c 'echo 1 | mbox-put -t f --ask --expires 1ms 2>why; echo $? >status'
    eventually mbox-trace 1
    scope-run
    eventually test -s status
    assert_file status 1
    grep 'it expired' why
}

@test "a migration gives those that wait for a step its new rate" {
    flow <<<'run --rate 1/1d note $m.id'
    scope-run --declare f.flow
    ids f 1 3
    scope-run -j1
    flow <<<'run --rate 9/1d note $m.id'
    scope-run --declare f.flow
    mbox-ctl migrate f
    scope-run -j1
    assert_did 1 2 3
}

@test "a reply that reached a waiting instance in time survives the migration of its wait" {
    flow <<'END'
listen
on receive go = go by .id = $m.id
    run note "go ${$go.id}"
on delay 1d
end
END
    scope-run --declare f.flow
    ids f 1 2
    scope-run
    ids go 1 1 --expires 1m
    ids go 3 3 --expires 1m
    # The second instance now waits for a reply that expired before anything waited for it.
    sed -i 's/1d/2d/; s/= $m.id/= $m.id * 2 - 1/' f.flow
    export SAGABOX_CLOCK=+1h
    scope-run --declare f.flow
    mbox-ctl migrate f
    scope-run
    assert_did 'go 1'
    assert_equal "$(trace 4 .event | tail -1)" expired
    mbox-ctl verify
}

@test "a convoy's message that reached its waiting instance in time survives a migration" {
    cat >f.flow <<'END'
flow f
receive m = f by .id
listen
on receive next = f by .id
    run note next
on delay 1d
end
END
    scope-run --declare f.flow
    ids f 1 1
    scope-run
    ids f 1 1 --expires 1m
    sed -i 's/1d/2d/' f.flow
    export SAGABOX_CLOCK=+1h
    scope-run --declare f.flow
    mbox-ctl migrate f
    scope-run
    assert_did next
    mbox-ctl verify
}

@test "a migration does not turn a message that reached a waiting instance into a new instance" {
    flow <<'END'
listen
on receive next = f by .id = $m.id
    run note next
on delay 1d
end
END
    scope-run --declare f.flow
    ids f 1 1
    scope-run
    ids f 1 1
    sed -i 's/1d/2d/' f.flow
    scope-run --declare f.flow
    mbox-ctl migrate f
    scope-run
    assert_did next
    mbox-ctl verify
}

@test "a reply that is turned down after its expiry goes only to those that waited before it" {
    flow <<'END'
receive go = go by .key = 1 where .id % $m.id == 1
run note "${$m.id} took ${$go.id}"
END
    scope-run --declare f.flow
    ids f 1 2
    scope-run
    echo '{"key":1,"id":3}' | mbox-put -q -t go --expires 1m
    SAGABOX_CLOCK=+1h scope-run
    assert_did '2 took 3'
    export SAGABOX_CLOCK=+1h
    echo '{"key":1,"id":4}' | mbox-put -q -t go --expires 1m
    ids f 3 3
    SAGABOX_CLOCK=+2h scope-run
    assert_did '2 took 3'
    assert_equal "$(trace 4 .event | tail -1)" expired
    mbox-ctl verify
}

@test "an edited receive gets the messages that had reached it before the migration, in order" {
    flow <<'END'
receive a = f by .id = $m.id where .n > 0
run note "a ${$a.n}"
receive b = go by .id = $m.id where .n > 0
run note "b ${$b.n}"
receive c = go by .id = $m.id
run note "c ${$c.n}"
END
    scope-run --declare f.flow
    ids f 1 1
    scope-run
    echo '{"id":1,"n":1}' | mbox-put -q -t f --expires 1m
    sed -i '/^receive a/s/> 0/>= 1/' f.flow
    export SAGABOX_CLOCK=+1h
    scope-run --declare f.flow
    mbox-ctl migrate f
    scope-run
    assert_did 'a 1'
    echo '{"id":1,"n":2}' | mbox-put -q -t go --expires 1m
    echo '{"id":1,"n":3}' | mbox-put -q -t go
    sed -i '/^receive b/s/> 0/>= 1/' f.flow
    export SAGABOX_CLOCK=+2h
    scope-run --declare f.flow
    mbox-ctl migrate f
    scope-run
    assert_did 'a 1' 'b 2' 'c 3'
    mbox-ctl verify
}
