#!/usr/bin/env bats
# The box: where it is, who may write it, and what it costs.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/delivery

@test "the box is -b, else SAGABOX, else under XDG_STATE_HOME or HOME, and is private" {
    export HOME=$PWD/home XDG_STATE_HOME=$PWD/state
    umask 0
    mbox-sub a -b named --declare
    assert [ ! -e box ]
    mbox-sub a --declare
    assert [ ! -e state ]
    SAGABOX='' mbox-sub a --declare
    assert [ ! -e home ]
    SAGABOX='' XDG_STATE_HOME='' mbox-sub a --declare
    assert_equal "$(stat -c %a named box state/sagabox home/.local/state/sagabox | uniq)" 700
    assert_equal "$(find box -perm /077)" ''
}

@test "many processes can make the same box at once" {
    local pids pid n
    for _ in 1 2 3; do
        pids=()
        rm -rf box
        for n in {1..12}; do
            background mbox-put -q -t order <<<"$n"
            pids+=($!)
        done
        for pid in "${pids[@]}"; do assert_exits 0 "$pid"; done
        assert_equal "$(mbox-sub order --ack --body | sort -n)" "$(seq 12)"
    done
}

@test "a box whose making was cut short is made by the next run" {
    skip_if_postgres
    local call
    for call in mkdirat pwrite64 fsync rename,renameat,renameat2; do
        rm -rf box
        run -137 traced -e "inject=?${call//,/,?}:signal=KILL" mbox-sub order --declare
        put_lines order a
        assert_pending order a
    done
}

@test "no command is run from a box that others can write, unless --trust says so" {
    skip_if_postgres
    local file
    mbox-send out --to 'exec:echo >>sent' --declare
    for file in box box/journal.db box/journal.db-wal; do
        put_lines out a
        chmod g+w "$file"
        send 1
        assert_stderr --trust
        run -1 mbox-put --port out --acked <<<b
        assert [ ! -e sent ]
        send 0 --trust
        rm sent
        chmod -R g-w box
    done
}

@test "nor an undo, a deployed flow, or the command that an input came through" {
    skip_if_postgres
    local tool
    scope-run close -- scope-run lock --undo 'touch ran' -- true
    printf '%s\n' 'flow order' 'receive order = order' 'run touch ran' >order.flow
    scope-run --declare order.flow
    put_lines order a
    run -1 mbox-put --through 'test -e mended && touch ran' <<<a
    touch mended
    chmod o+w box
    for tool in 'compensate close' scope-run 'scope-run open -- touch ran' \
        'poison-check --all --resume'; do
        # shellcheck disable=SC2086
        run -1 --separate-stderr $tool
        assert_stderr --trust
        assert [ ! -e ran ]
        # shellcheck disable=SC2086
        run -0 ${tool%% *} --trust ${tool#"${tool%% *}"}
        rm ran
    done
}

@test "nor from a box that belongs to another user" {
    skip_if_postgres
    ((EUID == 0)) || skip "only root can give a box away"
    mbox-send out --to 'exec:echo >>sent' --declare
    chown -R 12345 box
    put_lines out a
    send 1
    assert_stderr 'belongs to another user'
    assert [ ! -e sent ]
    sub 0 other --ack
    assert_equal "$(find box ! -uid 12345)" ''
}

@test "a box in a newer format is refused, and left as it is" {
    skip_if_postgres
    put_lines order a
    sqlite3 box/journal.db 'PRAGMA user_version = 99'
    cp box/journal.db before
    sub 74 order --ack
    assert_stderr 'upgrade sagabox'
    run -74 mbox-put <<<b
    cmp box/journal.db before
}

@test "what is not a box is refused" {
    skip_if_postgres
    touch plain
    sub 66 order -b plain --ack
    assert_stderr plain
    mkdir box
    seq 5000 >box/journal.db
    sub 74 order --ack
    assert_stderr damaged
}

@test "short of disk space, no attempt starts, but what went out can be settled" {
    put_lines order a b
    mbox-sub order --max 1 >leased
    handler
    sub 75 order --retry 0 --wait --limit reserve=1T -- ./handler
    assert_stderr 'short of disk space'
    run -75 mbox-put --limit reserve=1T <<<c
    run -0 mbox-ack --limit reserve=1T <leased
    assert [ ! -e seen ]
    sub 0 order -- printenv SAGABOX_ID SAGABOX_ATTEMPT
    assert_output $'2\n1'
}

@test "a disk that fills as an attempt is settled is status 75, and charges nothing" {
    skip_if_postgres
    put_lines order a
    mbox-sub order --retry 0 --declare
    cp -a box rehearsal
    traced -e trace=pwrite64,vfork,clone mbox-sub order -b rehearsal -- true
    local before
    before=$(sed '/^vfork\|^clone/,$d' trace | wc -l)
    run -75 traced -e "inject=pwrite64:error=ENOSPC:when=$((before + 1))+" \
        mbox-sub order -- touch ran
    assert [ -e ran ]
    sub 0 order -- cat
    assert_output a
}

@test "a lone put costs one sync" {
    skip_if_postgres
    put_lines order a
    traced -e trace=fsync,fdatasync mbox-put -q -t order <<<b
    assert_equal "$(wc -l <trace)" 1
}

@test "a WAL that another program has removed has its name synced before it is written" {
    skip_if_postgres
    put_lines order a
    sqlite3 box/journal.db 'SELECT count(*) FROM work'
    refute [ -e box/journal.db-wal ]
    traced -y -e trace=fsync,pwrite64 mbox-put -q -t order <<<b
    run -0 grep -m 1 -E 'box>|-wal>' trace
    assert_output --regexp 'fsync.*box>'
}

@test "the WAL stays small, after many lone puts and during one long run" {
    skip_if_postgres
    local n
    for n in {1..150}; do mbox-put -q -t order <<<"$n"; done
    assert [ "$(stat -c %s box/journal.db-wal)" -lt 600000 ]
    put_count order 1000
    background mbox-sub order --ordered --follow --ack >drained
    eventually has_lines drained 1150
    assert [ "$(stat -c %s box/journal.db-wal)" -lt 10000000 ]
}

@test "a backlog larger than memory allows is drained, and a large body is handed on" {
    skip_if_sanitized
    truncate -s 100M large
    mbox-put -q -t large large
    yes "$(printf '%0999d' 0)" | head -n 100000 | mbox-put -q -t order --split lines
    run -0 capped sh -c 'mbox-sub order --ack | wc -l; mbox-sub large -- wc -c'
    assert_output $'100000\n104857600'
}
