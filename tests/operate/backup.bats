#!/usr/bin/env bats
# A backup holds one state of the box, and a restored box goes on from there with care.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/upkeep

# move_house: backs the box up, and goes on in one that is restored from that.
move_house() {
    mbox-ctl backup b.tar
    export SAGABOX=$PWD/restored
    mbox-ctl restore b.tar
    sound
}

findings() {
    poison-check --json | jq -r '"\(.ref) \(.reason)"'
}

@test "a restored box has every row of every table, and every body" {
    skip_if_postgres
    flow <<'END'
run big = seq 1000
undo true
receive r = reply by .to = $m.id
END
    scope-run --declare f.flow
    mbox-sub a --declare
    mbox-ctl retain --bodies 90d
    seq -f '{"id":%.0f}' 40 | mbox-put -q -t f --split json --key-from .id
    scope-run -q
    mbox-put -q -t reply <<<'{"to":1}'
    lines 10000 >file
    mbox-put -q -t a --split lines file
    mbox-ctl pause --all
    move_house
    mbox-sub a --peek --body | cmp - file
    for table in $(sqlite3 box/journal.db .tables); do
        case $table in
        receipt) continue ;; # it is about running processes
        box) query='SELECT floor FROM box' ;;
        queue) query='SELECT id, name, kind, start, paused, hex(declared), hex(bound) FROM queue' ;;
        chunk) query='SELECT first, n, at, type, input, records, head, entries, bodies FROM chunk' ;;
        name) query='SELECT * FROM name WHERE length(key) <> 16 AND key <> CAST("round" AS BLOB)' ;;
        work) query='UPDATE work SET flags = flags & 16383; SELECT * FROM work' ;;
        log) query='SELECT * FROM log WHERE instr(events, CAST("b.tar" AS BLOB)) = 0' ;;
        *) query="SELECT * FROM $table" ;;
        esac
        sqlite3 -quote box/journal.db "$query" | sort >rows
        [[ -s rows ]]
        sqlite3 -quote restored/journal.db "$query" | sort | cmp - rows
    done
}

@test "a restored box is paused, and its waiting, running and leased work goes on" {
    flow <<<'receive r = reply by .to = 1
run note $m.v $r.v'
    scope-run --declare f.flow
    mbox-put -q -t f <<<'{"v":"start"}'
    scope-run -q
    mbox-put -q -t leased <<<lent
    mbox-sub leased >/dev/null
    mbox-put -q -t running <<<busy
    touch hang-busy
    background mbox-sub running -- sh -c 'echo "$SAGABOX_KEY" >key; hang busy'
    eventually has_lines did 1
    move_house
    mbox-put -q -t reply <<<'{"to":1,"v":"reply"}'
    scope-run -q
    assert_equal "$(mbox-sub leased --ack --body)" ''
    assert_file did busy
    assert_equal "$(mbox-put -t fresh <<<new | mbox-sub fresh --ack --body)" new
    mbox-ctl unpause --all
    scope-run -q
    assert_file did busy 'start reply'
    assert_equal "$(mbox-sub leased --ack --body)" lent
    assert_equal "$(mbox-sub running -- printenv SAGABOX_KEY)" "$(<key)"
    sound
}

@test "a directory's backup restores into either kind of box, with its large bodies" {
    head -c 2000000 /dev/urandom >large
    mbox-put -b first -q -t a large
    mbox-ctl -b first backup b.zip
    mbox-ctl restore b.zip
    mbox-sub a -- cmp - large
    assert_equal "$(mbox-ls messages --json | jq -c .where)" '[]'
    sound
}

@test "an id that both boxes give has another key in each" {
    mbox-sub a --declare
    mbox-ctl backup b.zip
    mbox-put -t a <<<same | mbox-sub a -- printenv SAGABOX_ID SAGABOX_KEY >one
    export SAGABOX=$PWD/restored
    mbox-ctl restore b.zip
    mbox-ctl unpause a
    mbox-put -t a <<<same | mbox-sub a -- printenv SAGABOX_ID SAGABOX_KEY >two
    assert_equal "$(sort one two | uniq -d)" 1
}

@test "pending --once deliveries are in doubt, those behind a key too" {
    mbox-send pay --to 'exec:note "$(cat)"' --once --ordered --declare
    printf 'one\ntwo\n' | mbox-put -q -t pay --split lines
    move_house
    run findings
    assert_output --regexp '^1@pay in doubt: it may have happened after the backup'
    mbox-ctl unpause --all
    poison-check -q 1@pay --resume
    run -1 mbox-send
    assert_file did one
    run findings
    assert_output --regexp '^2@pay in doubt'
}

@test "a restored instance asks before each --once step or send, until one has not happened" {
    flow <<'END'
port pay 'exec:note paid' --once
run note plain
run --once note first
send $m to pay
run --once note last
END
    scope-run --declare f.flow
    mbox-put -q -t f <<<go
    move_house
    mbox-ctl unpause --all
    run -1 scope-run -q
    run findings
    assert_output --regexp '^f/1 .*line 5: in doubt: it may have happened after the backup'
    poison-check -q f/1 --skip
    run -1 scope-run -q
    poison-check -q f/1 --resume
    scope-run -q
    mbox-send -q
    assert_file did plain last paid
}

@test "so does a restored script" {
    script job <<'END'
set -e
scope-run wait -- test -e ready || exit 75
scope-run --once pay -- note paid
END
    run -75 scope-run job -- job
    move_house
    touch ready
    run scope-run job -- job
    assert_failure
    assert_file did
    poison-check -q job --resume
    scope-run job -- job
    assert_file did paid
}

@test "a backup under load restores and verifies" {
    flow <<<'publish out $m'
    scope-run --declare f.flow
    mbox-sub out --declare
    background scope-run -q -f
    background sh -c 'while :; do seq 50 | mbox-put -q -t f --split json; done'
    eventually mbox-trace -q 500 2>/dev/null
    mbox-ctl backup b.tar.gz
    stop_background
    export SAGABOX=$PWD/restored
    mbox-ctl restore b.tar.gz
    sound
    mbox-ctl unpause --all
    scope-run -q
    assert_equal "$(mbox-sub out --ack --body | wc -l)" "$(mbox-ls messages -t f --json | wc -l)"
}

@test "a purge during a backup leaves it its blobs, and removes them later" {
    skip_if_postgres
    head -c 2000000 /dev/urandom >large
    mbox-put -q -t a large
    mbox-put -q -t a large
    settle a
    # By its eighth write it has its snapshot, and is in the middle of the first blob.
    stopped_at write 8 mbox-ctl backup b.tar
    mbox-ctl -q purge --older-than 0 --trail 0
    run -66 mbox-ls body 2
    kill -CONT "$stopped"
    wait $!
    mbox-ctl -q purge
    assert_equal "$(blob_count)" 0
    mbox-ctl -b restored restore b.tar
    mbox-ls -b restored body 2 | cmp - large
}

@test "what was purged from a blob is not in the backup" {
    mbox-sub a --declare
    mbox-sub few -t a --where '@record == 2000 or @record == 9000' --declare
    lines 10000 >file
    mbox-put -q -t a --split lines file
    settle a
    mbox-ctl -q purge --older-than 0
    move_house
    (($(stat -c %s b.tar) < 1000000))
    mbox-ctl unpause few
    assert_equal "$(mbox-sub few --ack --body --max 1)" "$(sed -n 2000p file)"
    mbox-ctl -q purge --older-than 0
    assert_equal "$(mbox-sub few --ack --body)" "$(sed -n 9000p file)"
    mbox-ctl -q purge --older-than 0
    assert_equal "$(blob_count)" 0
}

@test "a large body takes little memory" {
    skip_if_postgres
    skip_if_sanitized
    truncate -s 70M large
    mbox-put -q large
    /usr/bin/time -f %M -o peaks mbox-ctl backup b.tar.zst
    /usr/bin/time -f %M -a -o peaks mbox-ctl -b restored restore b.tar.zst
    (($(sort -n peaks | tail -n 1) < 40000))
    mbox-ls -b restored body 1 | cmp - large
}

@test "a backup appears whole or not at all, and replaces nothing" {
    run -66 mbox-ctl backup b.tar
    mbox-put -q <<<one
    mkdir out
    killed_at fsync 1 mbox-ctl backup out/b.tar
    run -74 traced -e trace=fsync -e inject=fsync:error=EIO mbox-ctl backup out/b.tar
    run -64 mbox-ctl backup out/b.txt
    assert_equal "$(ls -A out)" ''
    mbox-ctl backup out/b.tar
    assert_equal "$(stat -c %a out/b.tar)" 600
    run -1 mbox-ctl backup out/b.tar
}

@test "a backup that is damaged, cut short, foreign or newer is refused, and no box is made" {
    mbox-put -q <<<needle
    mbox-ctl backup b.tar
    export SAGABOX=$PWD/restored
    sed s/needle/noodle/ b.tar >changed.tar
    head -c 2048 b.tar >cut.tar
    cp b.tar unfinished.tar && tar --delete -f unfinished.tar checksum
    sed 's/backup, format 2/backup, format 3/' b.tar >newer.tar
    tar -cf foreign.tar note
    : >empty.tar
    for archive in changed cut unfinished foreign empty; do
        run -65 --separate-stderr mbox-ctl restore "$archive.tar"
        assert_stderr "$archive.tar: "
        assert_stderr damaged
    done
    run -65 --separate-stderr mbox-ctl restore newer.tar
    assert_stderr 'has format 3, and this sagabox reads up to format 2; upgrade'
    run -66 mbox-ctl restore missing.tar
    run -0 mbox-ctl restore -n b.tar
    [[ ! -e restored ]]
}

@test "a box that is in use is not restored into" {
    mbox-put -q <<<one
    mbox-ctl backup b.tar
    run -1 --separate-stderr mbox-ctl restore b.tar
    assert_stderr 'is not empty'
}

@test "a restore that is killed leaves all or nothing, and no blob too many" {
    head -c 2000000 /dev/urandom >large
    mbox-put -q large
    mbox-ctl backup b.tar
    export SAGABOX=$PWD/restored
    for ((n = 1; ; n++)); do
        rm -rf restored
        killed_at "$(sqlite_sync)" "$n" mbox-ctl restore b.tar || break
        [[ -n $(mbox-ls messages) ]] || mbox-ctl restore b.tar
        mbox-ls body 1 | cmp - large
        assert_equal "$(blob_count)" 1
    done
    ((n > 2))
}
