#!/usr/bin/env bats
# mbox-ctl.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

# damage SQL FAULT: verify finds that fault, in a copy of the box.
damage() {
    rm -rf damaged
    cp -a "$SAGABOX" damaged
    sqlite3 damaged/journal.db "$1"
    run -1 mbox-ctl verify -b damaged
    assert_output --partial "$2"
}

@test "a paused queue collects, and a follower goes on when it is unpaused" {
    mbox-sub order --declare
    mbox-sub other --declare
    mbox-ctl pause --all
    put order a
    assert_equal "$(drain order)" ''
    background mbox-sub order -f -- sh -c 'cat >>seen'
    run -66 mbox-ctl unpause other nowhere
    mbox-ctl unpause order
    eventually has_lines seen 1
    assert_equal "$(mbox-ls subs --json | jq .paused | xargs)" 'false true'
}

@test "drop needs --force for a backlog, and a new queue of that name starts afresh" {
    poison order a
    put order b
    run -64 --separate-stderr mbox-ctl drop order
    assert_stderr 'a backlog of 2; deliver that first, or give --force'
    mbox-ctl drop order --force -n
    assert_equal "$(findings .ref)" 1@order
    mbox-ctl drop order --force
    assert_equal "$(mbox-ls subs)" ''
    assert_equal "$(events 2 .event | xargs)" 'received discarded'
    assert_clear
    put order c
    assert_equal "$(findings .kind --grace 0)" unrouted
    assert_equal "$(mbox-sub order --from-start --ack --body | xargs)" 'a b c'
}

@test "a queue with running work is not dropped" {
    put order a
    hang order
    run -75 mbox-ctl drop order --force
    assert_equal "$(mbox-ls subs --json | jq .paused)" false
    kill -KILL $!
    wait $! || true
    mbox-ctl drop order --force
    assert_clear
}

@test "dropping a flow terminates its instances, and frees its ports" {
    flow order 'port out file:out/' <<<'receive r = paid by .id = $m.id'
    put order '{"id":1}' '{"id":2}'
    scope-run
    put paid '{"id":2}' '{"id":3}'
    run -64 --separate-stderr mbox-ctl drop out
    assert_stderr 'the flow order sends to this port'
    mbox-ctl drop order --force
    mbox-ctl drop out
    assert_equal "$(mbox-ls instances --json | jq -r .state | xargs)" 'terminated terminated'
    assert_equal "$(mbox-ls flows)" ''
    scope-run
    mbox-send
    assert_clear
}

@test "terminate ends a waiting instance and undoes nothing" {
    flow order <<<$'run true\nundo touch undone\ndelay 1d'
    put order a
    scope-run
    mbox-ctl terminate -q -n order/1
    assert_equal "$(state_of order/1)" waiting
    mbox-ctl terminate -q order/1 --note cancelled
    SAGABOX_CLOCK=+2d scope-run
    assert_equal "$(events order/1 '.event + " " + .detail' | tail -1)" \
        "terminated by $(id -un): cancelled"
    [[ ! -e undone ]]
    run -1 mbox-ctl terminate order/1
    run -64 mbox-ctl terminate 1
    run -66 mbox-ctl terminate order/2
    assert_clear
}

@test "resend gives one queue its settled messages again, under new keys" {
    mbox-sub audit -t order --declare
    mbox-sub order --declare
    put order '{"n":1}' '{"n":2}' '{"n":3}' '{"n":4}'
    put other '{"n":5}'
    mbox-sub order --max 3 -- sh -c 'echo $SAGABOX_KEY >>keys'
    drain audit
    run -0 --separate-stderr mbox-ctl resend order --where '.n > 1' -n --json
    assert_equal "$(jq -r .ref <<<"$output" | xargs)" '2@order 3@order'
    mbox-ctl resend -q order --where '.n > 1'
    mbox-sub order -- sh -c 'echo $SAGABOX_KEY >>keys; echo $SAGABOX_ID >>ids'
    assert_file ids 2 3 4
    assert_equal "$(sort -u keys | wc -l)" 6
    assert_equal "$(drain audit)" ''
    assert_equal "$(events 2@order .event | xargs)" 'received delivered resent delivered'
    mbox-ctl verify
}

@test "resend repeats a corrected body, and never what was NACKed to a flow" {
    poison order wrong
    echo right | poison-check -q --replace - 1
    drain order
    mbox-ctl resend -q order --where true
    assert_equal "$(drain order)" right
    flow trip 'port out' <<<'send $m to out acked'
    put trip good bad
    scope-run -q
    mbox-sub out -- grep -q good
    mbox-sub out --retry 0 --wait --fast-forward -- false
    mbox-ctl resend -q out --where true
    assert_equal "$(drain out)" good
    run -64 mbox-ctl resend trip --where true
}

@test "verify is silent on a sound box, and names each kind of fault" {
    skip_if_postgres
    flow order <<<$'run true\nundo true\nreceive r = paid by .id = $m.id'
    mbox-sub line --declare --ordered
    mbox-sub plain --declare
    put order '{"id":1}'
    put paid '{"id":2}'
    put line a b
    put plain a b c
    head -c 3000000 /dev/zero | mbox-put -q -t plain
    scope-run
    run -0 mbox-ctl verify
    assert_output ''
    damage 'UPDATE work SET n = 4 WHERE n = 3' '5@plain: its work overlaps'
    damage 'DELETE FROM chunk WHERE first = 5' '5@plain: its messages are missing'
    damage "UPDATE chunk SET bodies = x'00' WHERE first = 5" \
        '5: the bodies of its block of messages are cut short'
    damage 'UPDATE work SET status = 5 WHERE key IS NOT NULL' '3@line: it is blocked'
    damage 'DELETE FROM work WHERE flags & 1' 'it waits for a reply, but is no live instance'
    assert_output --partial 'it has undo records'
    damage 'DELETE FROM name WHERE space = 4' '2@order: it is a parked reply'
    damage 'UPDATE work SET status = 7 WHERE flags & 2' "in no live instance's mail"
    truncate -s 100 "$SAGABOX"/blobs/*
    run -1 mbox-ctl verify
    assert_output --regexp '^8: blobs/.* is cut short$'
    rm "$SAGABOX"/blobs/*
    run -1 mbox-ctl verify --json
    assert_output --regexp '^\{"fault":"8: blobs/.*No such file'
}

@test "verify fails on a database that cannot be read" {
    skip_if_postgres
    put order a
    sqlite3 "$SAGABOX/journal.db" 'PRAGMA wal_checkpoint(TRUNCATE)'
    truncate -s 5000 "$SAGABOX/journal.db"
    run -74 --separate-stderr mbox-ctl verify
    assert_stderr damaged
}

@test "misuse is refused, and makes no box" {
    run -64 mbox-ctl
    run -64 mbox-ctl explode
    run -64 mbox-ctl pause
    run -64 mbox-ctl pause order --all
    run -64 mbox-ctl drop --all
    run -64 mbox-ctl resend order
    run -65 mbox-ctl resend order --where '('
    run -66 mbox-ctl pause order
    run -66 mbox-ctl drop sagabox.unrouted
    [[ ! -e $SAGABOX ]]
}

@test "a backlog of many commits is dropped whole" {
    mbox-sub order --declare --order-by .id
    seq -f '{"id":%g}' 1500 | mbox-put -q -t order --split json
    mbox-ctl drop order --force
    assert_equal "$(events 1500 .event | xargs)" 'received discarded'
    assert_clear
}

@test "an option that a verb has no use for is refused" {
    mbox-sub order --declare
    local line
    for line in 'pause order --force' 'backup b.tar -n' 'drop order --where true' \
        'verify --note why' 'purge --bodies 1d' 'retain --archive a.zip'; do
        # shellcheck disable=SC2086
        run -64 --separate-stderr mbox-ctl $line
        assert_stderr "${line%% *} takes no --"
    done
}
