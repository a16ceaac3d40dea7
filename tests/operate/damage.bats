#!/usr/bin/env bats
# A box whose files have been harmed from outside.
# shellcheck disable=SC2016

load ../lib/helper

# Message 1 is in a blob, which is then removed or cut short, and message 2 is sound.
put_and_harm() {
    seq 200000 >large
    mbox-put -q -t order large
    mbox-put -q -t order <<<sound
    cp -a box/blobs saved
    "$@" box/blobs/*
}

assert_set_aside() {
    assert_stderr 'suspended: its body is lost'
    assert_needs_attention "$1"
    run -1 mbox-ctl verify
}

@test "a lost body is suspended, and holds up no pipe" {
    skip_if_postgres
    mbox-sub order --declare
    put_and_harm rm
    run -1 --separate-stderr mbox-sub order --ack --body
    assert_output sound
    assert_set_aside 1@order
}

@test "nor a port, and it can be resumed once its file is back" {
    skip_if_postgres
    mbox-send order --declare --to 'file:out/{@id}'
    put_and_harm truncate -s 1000
    run -1 --separate-stderr mbox-send
    assert_equal "$(ls -A out)" 2
    assert_set_aside 1@order
    cp saved/* box/blobs
    poison-check --all --resume
    mbox-send
    cmp out/1 large
}

@test "nor a flow, and it can be replaced" {
    skip_if_postgres
    printf '%s\n' 'flow order' 'receive order = order' 'publish size length($order)' >order.flow
    scope-run --declare order.flow
    mbox-sub size --declare
    put_and_harm rm
    run -1 --separate-stderr scope-run
    assert_set_aside 1@order
    echo new >new
    poison-check 1@order --replace new
    scope-run
    assert_pending size 5 3
}

@test "a lost body can be discarded" {
    skip_if_postgres
    mbox-sub order --declare
    put_and_harm rm
    run -1 mbox-sub order -- true
    poison-check --all --discard
    assert_needs_attention
}

@test "a damaged journal is an I/O error for every tool, and a spool keeps its file" {
    skip_if_postgres
    local tool
    mbox-sub order --declare
    seq 3000 | mbox-put -q -t order --split lines
    sqlite3 box/journal.db 'PRAGMA wal_checkpoint(TRUNCATE)'
    cp box/journal.db sound.db
    mkdir in
    echo precious >in/file
    for from in 0 4096; do
        { head -c $from sound.db && yes | head -c $(($(wc -c <sound.db) - from)); } >box/journal.db
        for tool in 'mbox-put --spool in --settle 0' 'mbox-sub order --ack' mbox-send scope-run \
            mbox-ls 'mbox-trace 1' poison-check 'compensate order/1' 'mbox-ctl pause order'; do
            # shellcheck disable=SC2086
            run -74 --separate-stderr $tool
            assert_stderr damaged
        done
        run ! mbox-ctl verify
    done
    assert_equal "$(find in -type f -exec cat {} +)" precious
}

@test "with any one page of the journal damaged, a tool does its work or says so" {
    skip_if_postgres
    local page pages noticed=0
    mbox-sub order --declare
    seq 3000 | mbox-put -q -t order --split lines
    sqlite3 box/journal.db 'PRAGMA wal_checkpoint(TRUNCATE)'
    save_box
    pages=$(($(wc -c <box/journal.db) / 4096))
    for ((page = 1; page < pages; page++)); do
        rewind_box
        yes | dd of=box/journal.db bs=4096 seek=$page count=1 conv=notrunc iflag=fullblock status=none
        run --separate-stderr mbox-sub order --ack
        if ((status == 0)); then
            assert_equal "page $page: ${#lines[@]}" "page $page: 3000"
        elif ((status == 1)); then
            # The page held bodies or their checksums. Each message was delivered or is suspended.
            assert_stderr 'its body is damaged'
            assert_equal $((${#lines[@]} + $(mbox-ls subs --json | jq .suspended))) 3000
        else
            assert_equal "page $page: $status" "page $page: 74"
            assert_stderr damaged
            noticed=$((noticed + 1))
        fi
    done
    ((noticed > 5))
}
