#!/usr/bin/env bats
# A new version routes the backlog again. A large one takes several commits, between which others
# may write.
# shellcheck disable=SC2016,SC2154

load ../lib/upkeep
load ../lib/flow

# More than one slice holds. Each slice after the first begins with a clock_nanosleep.
COUNT=8400

backlog() {
    flow </dev/null
    scope-run --declare f.flow
    seq -f '{"c":1,"n":%g}' $COUNT | mbox-put -q -t f --split lines
}

@test "a new version that is killed among its commits is finished by the next run, in order" {
    backlog
    printf '%s\n' 'flow f' 'receive a = f by .c where .n > 8397' 'receive b = f by .c where .n > 8397' \
        'run note $a.n $b.n' >f.flow
    killed_at clock_nanosleep 1 scope-run --declare f.flow
    sound
    put '{"c":1,"n":9999}'
    run -0 --separate-stderr scope-run
    assert_stderr 'f: gave back 8397 of its backlog'
    assert_did '8398 8399' '8400 9999'
    assert_equal "$(mbox-sub rest -t f --ack --body | jq .n | cksum)" "$(seq 8397 | cksum)"
    sound
}

@test "others write while a new version is under way, and a later version has the last word" {
    backlog
    printf '%s\n' 'flow f' 'receive m = f where .n > 8398' 'run note second $m.n' >f.flow
    stopped_at clock_nanosleep 1 scope-run --declare f.flow
    printf '%s\n' 'flow f' 'receive m = f where .n in [1, 8400]' 'run note third $m.n' >f.flow
    scope-run -j 1 f.flow
    kill -CONT "$stopped"
    wait $!
    assert_did 'third 1' 'third 8400'
    assert_equal "$(mbox-sub rest -t f --ack --body | jq .n | cksum)" "$(seq 2 8399 | cksum)"
    sound
}

@test "a call finds a parked reply by its new key, though the new version's deploy was killed" {
    flow <<<'receive r = reply by .old = $m'
    scope-run --declare f.flow
    seq $COUNT | mbox-put -q -t f --split lines
    put '{"old":0,"new":1}' reply
    flow g <<<'call f $m'
    scope-run --declare g.flow
    flow <<<$'receive r = reply by .new = $m\nrun note $r.new'
    killed_at clock_nanosleep 1 scope-run --declare f.flow
    put 1 g
    scope-run g
    assert_did 1
}

@test "what a restart gives back starts an instance, if the newest version does not wait for it" {
    printf '%s\n' 'flow f' 'receive a = f by .k' 'receive b = f by .k' 'receive c = f by .k' \
        'throw no' >f.flow
    printf '{"k":1,"n":%s}\n' 1 2 3 | mbox-put -q -t f --split lines
    run -1 scope-run f.flow
    flow <<<$'if $m.n == 1\nreceive r = f by .k = 1 where .n == 3\nrun note got $r.n\nend\nrun note $m.n'
    scope-run --declare f.flow
    poison-check -q --restart f/1
    scope-run
    assert_equal "$(sort did | paste -sd,)" '1,2,got 3'
    sound
}

# Leaves the instances f/1 and f/2, which have one key, suspended.
two_suspended() {
    flow <<<'throw no'
    put '{"k":1,"n":1}'
    put '{"k":1,"n":2}'
    run -1 scope-run f.flow
}

convoy() {
    printf '%s\n' 'flow f' "receive m = f by $1" 'run note $m.n' 'receive go = go by .n = $m.n' >f.flow
    scope-run --declare f.flow
}

@test "restarted instances that have not run join the convoy of a new version" {
    two_suspended
    poison-check -q --restart f/1 f/2
    convoy .k
    put '{"k":1,"n":3}'
    scope-run
    assert_did 1
    put '{"n":1}' go
    scope-run
    assert_did 1 2
    sound
}

@test "a restarted instance that waits for its turn goes on if a new version changes its key" {
    two_suspended
    convoy .k
    poison-check -q --restart f/1 f/2
    scope-run
    assert_did 1
    convoy .n
    scope-run
    assert_did 1 2
    sound
}

@test "to compensate a restarted instance that waits for its turn lets no other into the convoy" {
    two_suspended
    convoy .k
    put '{"k":1,"n":3}'
    scope-run
    poison-check -q --restart f/1 f/2
    compensate f/2
    scope-run
    assert_did 3
    put '{"n":3}' go
    scope-run
    assert_did 3 1
    sound
}

@test "old instances take the heads of a new convoy's line, one after another, from a single put" {
    flow <<<$'receive r = f by .k = $m.wants\nrun note old $m.n $r.n'
    printf '{"k":0,"wants":1,"n":%d}\n' 1 2 | mbox-put -q -t f --split lines
    scope-run -q f.flow
    printf 'flow f\nreceive m = f by .k\nrun note new $m.n\n' >f.flow
    scope-run -q f.flow
    printf '{"k":1,"n":%d}\n' 3 4 5 6 | mbox-put -q -t f --split lines
    scope-run -q -j 1
    assert_did 'old 1 3' 'old 2 4' 'new 5' 'new 6'
    run -0 mbox-ctl verify
}

@test "a convoy takes what it adopts before a newer message that was in its backlog" {
    printf '%s\n' 'flow f' 'receive m = f where .n > 1' >f.flow
    scope-run --declare f.flow
    put '{"k":1,"n":1}'
    put '{"k":1,"n":2}'
    printf '%s\n' 'flow f' 'receive a = f by .k' 'receive b = f by .k' 'run note $a.n $b.n' >f.flow
    scope-run f.flow
    assert_did '1 2'
    sound
}

@test "a convoy starts with what it adopts, though a newer message of its backlog is delayed" {
    printf '%s\n' 'flow f' 'receive m = f where .n > 1' >f.flow
    scope-run --declare f.flow
    put '{"k":1,"n":1}'
    mbox-put -q -t f --delay 1h <<<'{"k":1,"n":2}'
    printf '%s\n' 'flow f' 'receive m = f by .k' 'run note $m.n' >f.flow
    scope-run f.flow
    assert_did 1
    sound
}
