#!/usr/bin/env bats
# Bytes that have changed in the box are noticed, and hold up nothing else.
# shellcheck disable=SC2016

load ../lib/flow

# change TABLE COLUMN: every :100 in it becomes :900.
change() {
    if [[ $SAGABOX == *://* ]]; then
        psql -qX "$SAGABOX" -c "UPDATE sagabox.$1 SET $2 = decode(replace(encode($2, 'escape'), ':100', ':900'), 'escape')"
    elif [[ $1 == part ]]; then
        sed -i 's/:100/:900/' box/blobs/*
    else
        sqlite3 box/journal.db "UPDATE $1 SET $2 = CAST(replace(CAST($2 AS TEXT), ':100', ':900') AS BLOB)"
    fi
}

three_with_the_second_changed() {
    printf '{"n":%d}\n' 1 100 3 | mbox-put -q -t order --split lines
    mbox-ctl verify
    change chunk bodies
}

@test "a changed body is suspended, and its neighbours are delivered" {
    mbox-sub order --declare
    mbox-sub leases --type order --declare
    three_with_the_second_changed
    run -1 mbox-ctl verify
    assert_output --partial '2: its body is damaged'
    run -1 mbox-ls body 2
    refute_output --partial 900
    run -0 --separate-stderr mbox-sub order --peek --body
    assert_output $'{"n":1}\n{"n":3}'
    run -1 --separate-stderr mbox-sub order --ack --body
    assert_output $'{"n":1}\n{"n":3}'
    run -1 --separate-stderr mbox-sub leases
    assert_equal "$(jq .body.n <<<"$output")" $'1\n3'
    assert_needs_attention 2@order 2@leases
}

@test "a command gets no part of a large body whose end has changed" {
    mbox-sub order --declare
    printf '{"pad":"%02000000d","n":100}' 0 | mbox-put -q -t order
    mbox-put -q -t order <<<sound
    mbox-ctl verify
    change part data
    run -1 mbox-ctl verify
    run -1 --separate-stderr mbox-sub order -- head -c 5
    assert_output sound
    assert_needs_attention 1@order
}

@test "an instance that meets a changed body is suspended, and no catch hides that" {
    printf '%s\n' 'flow f' 'receive m = order' 'scope s long-running' 'run note $m.n' catch 'run note caught' end >f.flow
    scope-run --declare f.flow
    three_with_the_second_changed
    run -1 scope-run -j 1
    assert_did 1 3
    assert_needs_attention f/2
}

@test "an instance does not go on with a changed variable" {
    flow <<<$'set v = {n: $m.n, pad: $m.pad}\nreceive r = reply by .id = $m.id\nrun note $v.n'
    put "$(printf '{"id":1,"n":100,"pad":"%02000d"}' 0)"
    put "$(printf '{"id":2,"n":2,"pad":"%02000d"}' 0)"
    scope-run f.flow
    change stash data
    put '{"id":1}' reply
    put '{"id":2}' reply
    run -1 --separate-stderr scope-run
    assert_stderr 'f/1: suspended: one of its variables has changed'
    assert_did 2
    run -1 mbox-ctl verify
    assert_output --partial 'f/1: one of its variables has changed'
    poison-check --all --discard
}

@test "a lost body stops no listing, export, backup or archive, and is not restored as sound" {
    mbox-sub order --declare
    printf '%02000000d' 0 | mbox-put -q -t order
    mbox-put -q -t order <<<'{"good":1}'
    if [[ $SAGABOX == *://* ]]; then
        psql -qX "$SAGABOX" -c 'DELETE FROM sagabox.part WHERE seq > 1'
    else
        truncate -s 1000 box/blobs/*
    fi
    run -1 mbox-sub order -- true
    assert_equal "$(mbox-ls messages --json --where '.good == 1' | jq .id)" 2
    poison-check --export stuck.zip --all
    run -0 --separate-stderr mbox-ctl backup b.tar
    assert_stderr 'lacks the bodies that the box has lost'
    mbox-ctl -b restored restore b.tar
    run -1 mbox-ctl -b restored verify
    assert_output --partial '1: its body is damaged'
    poison-check --all --discard
    mbox-ctl purge --older-than 0s --archive old.zip
    assert_equal "$(unzip -p old.zip 'messages/*' | jq .id)" 2
    mbox-ctl verify
}
