#!/usr/bin/env bats
# Every message is consumed once, waiting, or listed by poison-check, whatever is combined.
# shellcheck disable=SC2016

load ../lib/flow

# listed: the ref and kind of each finding.
listed() {
    poison-check --grace 0s --json | jq -r '.ref + " " + .kind' | paste -sd,
}

# settled: nothing is left for a person, and the box is sound.
settled() {
    assert_equal "$(listed)" ''
    run -0 mbox-ctl verify
}

# sent REF...: each answer of mbox-trace --sent, as REF OUTCOME.
sent() {
    mbox-trace --sent --json "$@" | jq -r '.ref + " " + .outcome' | paste -sd,
}

# parts ID: the first message of each part that a message was built from.
parts() {
    trace "$1" 'select(.event == "gathered").message' | xargs
}

@test "waits that share a key and differ by where each get their reply, in any order" {
    flow <<<$'receive r = reply by .k = 1 where .n == $m.n\nrun note $m.n $r.n'
    printf '{"n":%s}\n' 1 2 3 4 | mbox-put -q -t f --split json
    scope-run f.flow
    printf '{"k":1,"n":%s}\n' 4 9 2 3 1 | mbox-put -q -t reply --split json
    scope-run
    assert_equal "$(sort did | paste -sd,)" '1 1,2 2,3 3,4 4'
    assert_equal "$(listed)" '6@f reply'
    put '{"n":9}'
    scope-run
    settled
}

@test "branches that share a key and differ by where each get their reply" {
    flow <<'END'
parallel
branch
    receive a = ok by .id = $m where .by == "legal"
branch
    receive b = ok by .id = $m where .by == "finance"
end
END
    put 1
    scope-run f.flow
    put '{"id":1,"by":"finance"}' ok
    put '{"id":1,"by":"legal"}' ok
    scope-run
    assert_state completed
    settled
}

@test "a reply that came in time is in time, though another wait must decline it first" {
    flow <<'END'
scope s --timeout 2h
    listen
    on receive r = reply by .k = 1 where .n == $m.n
        run note got $m.n
    on delay $m.wait
        run note late $m.n
    end
catch
    run note timeout $m.n
end
END
    printf '{"n":%s,"wait":"%s"}\n' 1 1h 2 1h 3 3h 4 1h 5 3h | mbox-put -q -t f --split json
    scope-run f.flow
    printf '{"k":1,"n":%s}\n' 4 3 | mbox-put -q -t reply --split json
    SAGABOX_CLOCK=+1d scope-run
    assert_equal "$(sort did | paste -sd,)" 'got 3,got 4,late 1,late 2,timeout 5'
    settled
}

@test "a wait whose time is up does not put the replies of the next out of order" {
    flow <<<$'scope s --timeout 30m\nreceive a = reply by .k = 1\nreceive b = reply by .k = 1\nrun note $a.n $b.n\nend'
    put a
    scope-run f.flow
    put b
    SAGABOX_CLOCK=+20m scope-run
    printf '{"k":1,"n":%s}\n' 1 2 | SAGABOX_CLOCK=+40m mbox-put -q -t reply --split json
    SAGABOX_CLOCK=+40m run -1 scope-run
    assert_did '1 2'
}

@test "replies that are passed between waits do not overtake each other" {
    flow <<<$'receive r = reply by .k = 1 where .t == $m.t\nrun note $r.n'
    put '{"t":0}'
    put '{"t":1}'
    scope-run f.flow
    printf '{"k":1,"t":%s,"n":%s}\n' 1 1 0 2 0 3 | mbox-put -q -t reply --split json
    scope-run
    assert_equal "$(sort did | xargs)" '1 2'
}

@test "time-outs that waited for another wait's reply fire once that is taken" {
    flow <<<$'scope s --timeout 1h\nreceive r = reply by .k = 1 where .t == $m.t\ncatch\nend'
    printf '{"t":%s}\n' 0 1 2 | mbox-put -q -t f --split json
    scope-run f.flow
    put '{"k":1,"t":0}' reply
    SAGABOX_CLOCK=+2h scope-run -j 4
    assert_state completed completed completed
}

@test "a reply that comes after a listen's delay is kept, in order, for the next instance" {
    flow <<<$'listen\non receive r = reply by .k = 1\nrun note $r.n\non delay 30m\nend'
    put a
    scope-run f.flow
    export SAGABOX_CLOCK=+1h
    printf '{"k":1,"n":%s}\n' 1 2 | mbox-put -q -t reply --split json
    put b
    scope-run
    assert_did 1
}

@test "a wait that has declined newer replies still sees an older one that is resumed" {
    flow <<<'receive r = reply by .k = 1 where .n == $m.n'
    scope-run --declare f.flow
    put '{"k":1,"n":1}' reply
    SAGABOX_CLOCK=+8d run -1 scope-run
    put '{"k":1,"n":2}' reply
    put '{"k":1,"n":3}' reply
    put '{"n":1}'
    scope-run
    poison-check -q --resume 1@f
    scope-run
    assert_state completed
    assert_equal "$(listed)" '2@f reply,3@f reply'
}

@test "a delayed reply holds back none that arrives sooner" {
    flow <<<$'receive r = reply by .k = 1\nrun note $r.n'
    put a
    scope-run f.flow
    mbox-put -q -t reply --delay 2d <<<'{"k":1,"n":"last"}'
    mbox-put -q -t reply --delay 1d <<<'{"k":1,"n":"later"}'
    put '{"k":1,"n":"now"}' reply
    scope-run
    assert_did now
    put b
    put c
    scope-run
    SAGABOX_CLOCK=+25h scope-run
    assert_did now later
    SAGABOX_CLOCK=+49h scope-run
    assert_did now later last
    settled
}

@test "a clock that was fast withholds no reply, and stretches no lease" {
    flow <<<$'scope s --timeout 1h\nreceive r = reply by .k = $m\nend'
    put 1
    scope-run f.flow
    SAGABOX_CLOCK=+1d put '{"k":1}' reply
    SAGABOX_CLOCK=+1d put '{"k":2}' reply
    put 2
    scope-run
    assert_state completed completed
    put a s
    SAGABOX_CLOCK=+1d mbox-sub s --lease 1s >/dev/null
    assert_equal "$(bodies s)" a
}

@test "a convoy's line goes on when its next message is in another instance's mail" {
    cat >f.flow <<'END'
flow f
receive m = f by .k
if $m.k == "thief"
    receive r = f by .k = "a" where .n == $m.n
else
    receive r = go by .k = $m.k
end
END
    put '{"k":"a","n":1}'
    put '{"k":"thief","n":2}'
    scope-run f.flow
    put '{"k":"a","n":2}'
    put '{"k":"a","n":3}'
    put '{"k":"a"}' go
    scope-run
    assert_state completed completed waiting
    settled
}

@test "a restart gives back what the instance had received, each time" {
    flow sub <<<$'receive r = reply by .k = 1\nreturn $r.n'
    cat >f.flow <<'END'
flow f
receive a = f by .k
receive b = f by .k
call c = sub 0
run note $a.n $b.n $c
END
    touch fail-1
    put '{"k":1,"n":1}'
    put '{"k":1,"n":2}'
    put '{"k":1,"n":3}' reply
    run -1 scope-run f.flow sub.flow
    poison-check -q --restart f/1
    run -1 scope-run
    rm fail-1
    poison-check -q --restart f/1
    scope-run
    assert_did '1 2 3' '1 2 3' '1 2 3'
    assert_state completed
    settled
}

@test "what a restart gives back starts no instance, and is listed if nothing receives it" {
    flow <<<$'receive b = f by .to = $m.id\nreceive c = reply by .to = $m.id\nthrow no'
    put '{"id":1,"to":0}'
    scope-run f.flow
    put '{"to":1}'
    put '{"to":1}' reply
    run -1 scope-run
    flow <<<$'receive b = f by .to = $m.id'
    scope-run --declare f.flow
    poison-check -q --restart f/1
    scope-run
    assert_state completed
    assert_equal "$(listed)" '3@f reply'
}

@test "a restarted instance stands in line by the newest version's key" {
    printf '%s\n' 'flow f' 'receive a = f by .old' 'receive b = f by .old' 'throw no' >f.flow
    put '{"old":1,"k":2}'
    put '{"old":1,"k":2}'
    run -1 scope-run f.flow
    printf '%s\n' 'flow f' 'receive a = f by .k' 'receive b = f by .k' >f.flow
    scope-run --declare f.flow
    poison-check -q --restart f/1
    scope-run
    assert_state completed
    settled
}

@test "an instance is not restarted once a message that it received is purged" {
    flow <<<$'receive r = reply by .k = 1\nrun true\nundo true'
    put '{"k":1}' reply
    scope-run --declare f.flow
    mbox-sub keep -t f --declare
    put a
    scope-run f.flow
    compensate -q f/2
    mbox-ctl -q purge --older-than 0s
    run -1 --separate-stderr poison-check --restart f/2
    assert_stderr 'a message that it received has been purged'
}

@test "a new version's key applies to the backlog and to parked replies" {
    flow <<<'receive r = go by .old = $m.k'
    scope-run --declare f.flow
    printf '{"k":1,"n":%s}\n' 1 2 3 | mbox-put -q -t f --split json
    put '{"old":0,"k":1}' go
    printf '%s\n' 'flow f' 'receive m = f by .k' 'receive r = go by .k = $m.k' >f.flow
    scope-run f.flow
    assert_state completed waiting
    flow </dev/null
    scope-run f.flow
    assert_state completed waiting completed
    settled
}

@test "a new version gives back the backlog that it does not receive" {
    flow <<<'run note $m.n'
    put '{"n":1}'
    scope-run --declare f.flow
    put '{"n":2,"ok":true}'
    put '{"n":3,"audit":true}'
    mbox-sub audit -t f --where .audit --declare
    printf '%s\n' 'flow f' 'receive m = f where .ok' 'run note $m.n' >f.flow
    run -0 --separate-stderr scope-run f.flow
    assert_stderr 'f: gave back 2 of its backlog'
    assert_did 2
    assert_equal "$(bodies audit)" '{"n":3,"audit":true}'
    assert_equal "$(listed)" '1@sagabox.unrouted unrouted'
    flow <<<'run note $m.n'
    scope-run f.flow
    assert_did 2 1
    settled
}

@test "a new version applies to what an older instance declines" {
    printf '%s\n' 'flow f' 'receive a = f by .k' 'receive b = f by .k where .n == $a.n' >f.flow
    put '{"k":1,"n":1}'
    scope-run f.flow
    put '{"k":1,"n":2}'
    printf '%s\n' 'flow f' 'receive a = other' >f.flow
    scope-run f.flow
    put '{"k":1,"n":1}'
    scope-run
    assert_state completed
    assert_equal "$(listed)" '2@f reply'
    run -0 mbox-ctl verify
}

@test "flows and ports that are deployed together all adopt what waits" {
    printf '%s\n' 'flow a' 'port p -t order' 'receive o = order' >a.flow
    printf '%s\n' 'flow b' 'receive o = order' >b.flow
    put 1 order
    scope-run a.flow b.flow
    assert_state completed completed
    assert_equal "$(bodies p)" 1
    settled
}

@test "a dropped queue gives back what it adopted and never attempted" {
    seq 3 | mbox-put -q -t order --split lines
    put 4 order
    mbox-sub look -t order --max 1 >/dev/null --lease 1ms
    put 5 order
    run -0 --separate-stderr mbox-ctl drop --force look
    assert_stderr 'look: gave back 3 of its backlog'
    mbox-sub again -t order --declare
    mbox-sub order --declare
    mbox-ctl drop --force again
    assert_equal "$(bodies order | xargs)" '2 3 4'
    settled
}

@test "a dropped flow discards a reply that an instance has had since before a new version" {
    flow <<<'receive r = go by .k = $m'
    put 1
    scope-run f.flow
    mbox-put -q -t go --delay 1h <<<'{"k":1}'
    flow <<<'receive r = go by (.k) = $m'
    scope-run --declare f.flow
    mbox-ctl drop --force f
    settled
}

# old_version SEND: an instance waits, on a version that will then send to p; the newest has no p.
old_version() {
    flow <<<$'port p\nreceive r = go by .k = $m\n'"$1"
    put 1
    scope-run f.flow
    flow </dev/null
    scope-run --declare f.flow
    run -64 --separate-stderr mbox-ctl drop p
    assert_stderr 'the instance f/1 may yet send to this port'
    mbox-ctl drop p --force
    put '{"k":1}' go
}

@test "an acked send to a dropped port is a NACK, which holds up nothing else" {
    old_version $'scope s atomic\nsend $m to p acked\nend'
    put 2
    run -1 --separate-stderr scope-run
    assert_stderr 'the port has been dropped'
    assert_state suspended completed
    mbox-send p --to file:out/ --declare
    poison-check -q --resume f/1
    scope-run
    assert_equal "$(cat out/*)" 1
    settled
}

@test "a plain send to a dropped port is unrouted until the port is back" {
    old_version 'send $m to p'
    scope-run
    assert_equal "$(listed)" '3@sagabox.unrouted unrouted'
    assert_equal "$(bodies p)" 1
    settled
}

@test "a flow is not dropped while an instance is in a call of it" {
    flow sub <<<'receive r = go by .k = $m'
    flow <<<'call sub $m'
    put 1
    scope-run f.flow sub.flow
    run -64 --separate-stderr mbox-ctl drop sub --force
    assert_stderr 'the instance f/1 is in a call of this flow'
    put '{"k":1}' go
    scope-run
    mbox-ctl drop sub
    settled
}

@test "a received message has left once what was sent after it has, in a called flow too" {
    flow sub <<<$'receive r = reply by .k = 1\nreturn $r'
    cat >f.flow <<'END'
flow f
port bank exec:true
receive a = f by .k
send $a to bank acked
receive b = f by .k
call c = sub 0
send [$a, $b, $c] to bank acked
END
    put '{"k":1}'
    put '{"k":1}'
    scope-run -q f.flow sub.flow
    assert_equal "$(sent 2)" '2 not sent'
    put '{"k":1}' reply
    scope-run -q
    assert_equal "$(sent 1)" '3@bank sent,5@bank sent'
    assert_equal "$(sent 2)" '5@bank sent'
    assert_equal "$(sent 4)" '5@bank sent'
    assert_equal "$(parts 5)" '1 2 4'
    assert_equal "$(parts 3)" ''
}

@test "what a batch publishes knows all of its messages" {
    seq 3 | mbox-put -q -t pay --split lines
    put 4 pay
    mbox-send bank -t run --to exec:true --declare
    mbox-sub pay -q --batch 10 --publish run -- cat
    assert_equal "$(sent 3)" '3@pay sent,5@bank not sent'
    mbox-send -q
    assert_equal "$(sent 1 2 3 4 --in bank)" '5@bank sent,5@bank sent,5@bank sent,5@bank sent'
    assert_equal "$(parts 5)" '1 2 4'
    assert_equal "$(trace 5 'select(.message == 2).detail')" '2 in a row (message 2)'
}

@test "each message in an archive has left" {
    seq 2 | mbox-put -q -t out --split lines
    mbox-send -q out --to archive:out/all.zip --batch 10
    assert_equal "$(sent 1 2)" '1@out sent,2@out sent'
}

@test "a flow that is atomic as a whole may end with sql" {
    sqlite3 c.db 'CREATE TABLE t (x)'
    printf '%s\n' 'flow f atomic' 'database d sqlite:c.db' 'receive m = f' \
        "sql d 'INSERT INTO t VALUES (:x)' with \$m" 'publish r $m' >f.flow
    put '{"x":1}'
    scope-run -q f.flow
    assert_equal "$(bodies r)" '{"x":1}'
    assert_equal "$(sqlite3 c.db 'SELECT x FROM t')" 1
}
