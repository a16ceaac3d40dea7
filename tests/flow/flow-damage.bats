#!/usr/bin/env bats
# An instance whose stored state has been harmed from outside stops alone.
# shellcheck disable=SC2016

load ../lib/flow

harm() {
    if [[ $SAGABOX == *://* ]]; then
        PGOPTIONS=-csearch_path=sagabox psql -qX "$SAGABOX" -c "$1"
    else
        sqlite3 box/journal.db "$1"
    fi
}

# f/1 and f/2 each hold a large value, and wait. FIRST picks the rows of f/1.
FIRST='ref % 1099511627776 = 1'
two_waiting() {
    flow <<'END'
run large = seq 1000
undo note undo $m.id ${length($large)}
receive r = reply by .id = $m.id
run note $m.id ${length($large)}
END
    put '{"id": 1}'
    put '{"id": 2}'
    scope-run f.flow
}

# assert_stops_alone REASON: once both have their replies.
assert_stops_alone() {
    put '{"id": 1}' reply
    put '{"id": 2}' reply
    run -1 --separate-stderr scope-run
    assert_stderr "f/1: suspended: $1"
    assert_state suspended completed
    assert_did '2 3892'
    assert_needs_attention f/1
}

@test "an instance whose state cannot be read is suspended, and can be discarded" {
    two_waiting
    harm "UPDATE work SET state = substr(state, 1, 9) WHERE $FIRST"
    assert_stops_alone 'its saved state is damaged'
    for tool in 'poison-check --resume' 'poison-check --skip' compensate 'compensate -n'; do
        # shellcheck disable=SC2086
        run -1 --separate-stderr $tool f/1
        assert_stderr 'f/1: its saved state is damaged'
    done
    poison-check f/1 --discard
    assert_state terminated completed
    mbox-ctl verify
}

@test "or restarted, and it then gets the reply that it had been handed" {
    two_waiting
    harm "UPDATE work SET state = NULL WHERE $FIRST"
    assert_stops_alone 'its saved state is damaged'
    poison-check f/1 --restart
    scope-run
    assert_did '2 3892' '1 3892'
    mbox-ctl verify
}

@test "a state that names a version which is not there is damaged too" {
    two_waiting
    harm 'UPDATE flow SET id = id + 1'
    put '{"id": 1}' reply
    put '{"id": 3}'
    run -1 --separate-stderr scope-run
    assert_stderr 'f/1: suspended: its saved state is damaged'
    assert_state suspended waiting waiting
}

@test "one whose large variable is gone can be resumed once that is back" {
    two_waiting
    harm "UPDATE stash SET seq = -seq WHERE $FIRST"
    assert_stops_alone 'one of its variables is lost'
    run -1 poison-check f/1 --resume
    harm "UPDATE stash SET seq = -seq WHERE $FIRST"
    poison-check f/1 --resume
    scope-run
    assert_did '2 3892' '1 3892'
}

@test "a variable that is cut short is not used" {
    two_waiting
    harm "UPDATE stash SET data = substr(data, 1, 600) WHERE $FIRST"
    assert_stops_alone 'one of its variables is lost'
    poison-check --all --discard
    mbox-ctl verify
}

@test "nor is a reply whose body is lost, whether it has been received or not" {
    skip_if_postgres
    flow <<<$'receive r = reply by @who = $m.id\ndelay 1h\nrun note ${length($r)}'
    for id in a b c; do put "{\"id\": \"$id\"}"; done
    scope-run f.flow
    seq 200000 >large
    mbox-put -q -t reply -p who=a large
    mbox-put -q -t reply -p who=c <<<sound
    scope-run
    mbox-put -q -t reply -p who=b large
    rm box/blobs/*
    run -1 --separate-stderr scope-run --wait --fast-forward
    assert_stderr 'f/1: suspended: a message that it holds is lost'
    assert_stderr 'f/2: suspended: a message that it holds is lost'
    assert_state suspended suspended completed
}

@test "terminating a damaged instance ends its waits and withdraws its sends" {
    flow <<'END'
port away 'exec:note sent'
parallel
branch
    receive r = reply by .id = 1
branch
    send $m to away acked
end
END
    put 1
    scope-run --no-send f.flow
    harm "UPDATE work SET state = substr(state, 1, 9) WHERE $FIRST AND waiter = 0"
    mbox-ctl terminate f/1
    mbox-send
    assert_did
    mbox-ctl verify
}

@test "an undo whose variable is lost suspends its instance, and is not passed over" {
    flow <<'END'
run note first
undo note undo-first
run large = seq 1000
undo note undo ${length($large)}
END
    put 1
    scope-run f.flow
    harm 'UPDATE stash SET seq = -seq'
    run -1 --separate-stderr compensate -n f/1
    assert_stderr 'f/1: the undo of large: one of its variables is lost'
    run -1 --separate-stderr compensate f/1
    assert_stderr 'f/1: suspended: the undo of large: one of its variables is lost'
    harm 'UPDATE stash SET seq = -seq'
    poison-check f/1 --resume
    scope-run
    assert_did first 'undo 3892' undo-first
}

@test "a changed byte in a state, or in the record of an undo, is noticed" {
    skip_if_postgres
    flow <<<$'set to = "ann"\nrun note pay $to\nundo note refund $to\ndelay 1h\nrun note tell $to'
    put 1
    put 2
    scope-run f.flow
    : >did
    swap() {
        echo "CAST(substr($1, 1, instr($1, x'616e6e') - 1) || 'bob' ||
            substr($1, instr($1, x'616e6e') + 3) AS BLOB)"
    }
    harm "UPDATE work SET state = $(swap state) WHERE $FIRST; UPDATE undo SET data = $(swap data)"
    run -1 --separate-stderr scope-run --wait --fast-forward
    assert_stderr 'f/1: suspended: its saved state is damaged'
    run -1 --separate-stderr compensate f/2
    assert_stderr 'f/2: suspended: the undo of note: its record is damaged'
    assert_did 'tell ann'
}
