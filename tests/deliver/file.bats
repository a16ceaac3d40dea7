#!/usr/bin/env bats
# Ports whose destination is file:.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/delivery

# assert_files FOLDER NAME...: all that is under it, hidden files included.
assert_files() {
    assert_equal "$(cd "$1" && find . ! -type d -printf '%P\n' | sort | xargs)" "${*:2}"
}

@test "file:DIR/ writes each body to a file of its own, named in order" {
    head -c 3000000 /dev/urandom >large
    put_lines out '{"a":1}' text
    mbox-put -q -t out large
    send 0 out --to file:deep/out/
    assert_outcomes 1:ack 2:ack 3:ack
    local files=(deep/out/*)
    assert_equal "${files[*]##*.}" 'json txt bin'
    assert_file "${files[0]}" '{"a":1}'
    cmp "${files[2]}" large
}

@test "a relative path is fixed, and its directory made, when the port is declared" {
    mkdir 'a{b}'
    (cd 'a{b}' && mbox-send out --to 'file:out/{.id}.json' --declare)
    assert [ -d 'a{b}/out' ]
    put_lines out '{"id":7}'
    send 0
    assert_files 'a{b}/out' 7.json
}

@test "a value that is missing, or could leave the directory, is a NACK at once" {
    put_lines out '{}' '{"id":".."}' '{"id":"a/../../x"}' "{\"id\":\"$PWD/x\"}" '{"id":""}' \
        '{"id":"a\u0000b"}' '{"id":"fine"}'
    send 1 out --to 'file:out/{.id}'
    assert_outcomes 1:nack 2:nack 3:nack 4:nack 5:nack 6:nack 7:ack
    assert_files out fine
    assert [ ! -e x ]
}

@test "F6: a zip member ../x is written nowhere, and an honest a/b.pdf is delivered" {
    mkdir -p work/a
    echo honest >work/a/b.pdf
    echo sly >x
    (cd work && zip -q ../in.zip ../x a/b.pdf)
    rm x
    mbox-put -q -t out --unpack in.zip
    send 1 out --to 'file:out/{@path}'
    assert_outcomes 1:nack 2:ack
    assert [ ! -e x ]
    assert_files out a/b.pdf
    assert_file out/a/b.pdf honest
}

@test "a link below the directory is not followed" {
    mkdir out elsewhere
    ln -s ../elsewhere out/a
    put_lines out '{"name":"a/b"}'
    send 1 out --to 'file:out/{.name}' --retry 0
    assert_files elsewhere
    assert_files out a
}

@test "a name that exists is a failure, unless --overwrite" {
    put_lines out first second
    send 0 out --to file:out/latest
    assert_outcomes 1:ack 2:retry
    assert_stderr --overwrite
    assert_files out latest
    assert_file out/latest first
    SAGABOX_CLOCK=+1m send 0 out --overwrite
    assert_file out/latest second
}

@test "S3: a directory that is missing later is unavailability, and is not made again" {
    mbox-send out --to 'file:out/{@id}' --retry 0 --declare
    rmdir out
    put_lines out a b
    send 0
    assert_outcomes 1:retry 2:retry
    assert [ ! -e out ]
    mkdir out
    SAGABOX_CLOCK=+1m send 0
    assert_files out 1 2
}

@test "--envelopes writes what another box's spool can take" {
    printf '\377\0' | mbox-put -q -t out -p shop=a
    send 0 out --to file:transfer/ --envelopes
    mbox-put -q -b other --spool transfer --settle 0s --envelopes
    sub 0 out -b other --ack
    assert_output --partial '"format":"binary","body":"/wA="'
    assert_output --partial '"shop":"a"'
}

@test "a full destination is status 75, with no partial file and nothing charged" {
    put_lines out a
    mbox-send out --to 'file:out/{@id}' --retry 0 --declare
    run -75 traced -e inject=fsync:error=ENOSPC:when=1 mbox-send
    assert_files out
    send 0
    assert_files out 1
}

# take_away: the reader. It adds what each visible file holds to `taken`, and removes the file.
take_away() {
    local file
    for file in out/*/*; do
        [[ -e $file ]] || continue
        echo "${file#out/} $(<"$file")" >>taken
        rm "$file"
    done
}

@test "killed at any system call, it delivers each file exactly once to a reader that takes them" {
    local call n died kills=0
    mbox-send out --to 'file:out/{.dir}/{@id}' --declare
    put_lines out '{"dir":"a"}' '{"dir":"b"}'
    save_box
    # The calls that change something; a kill between two of them is a kill at the second.
    for call in openat write sendto pwrite64 fsync fdatasync mkdirat renameat2 unlinkat; do
        for ((n = 1, died = 137; died == 137; n++, kills++)); do
            rm -rf taken out/*
            rewind_box
            died=0
            { traced -e "inject=$call:signal=KILL:when=$n" mbox-send -q; } 2>log || died=$?
            take_away
            mbox-send -q
            take_away
            [[ $(sort taken) == $'a/1 {"dir":"a"}\nb/2 {"dir":"b"}' && -z $(find out -type f) ]] ||
                fail "killed at $call $n: $(cat taken; find out -type f)"
        done
        assert_equal "$died" 0
    done
    assert [ "$kills" -gt 40 ]
}

@test "a runner that clears up after a failure does not remove the next attempt's draft" {
    put_lines out a
    mbox-send out --to file:out/name --declare
    touch out/name report
    background traced -o slow.trace -P "$PWD/report" -e inject=write:signal=STOP \
        sh -c 'echo $$ >pid; exec mbox-send >>report'
    eventually has_lines report 1
    rm out/name
    SAGABOX_CLOCK=+1m run -137 traced -e inject=renameat2:signal=KILL mbox-send
    eventually grep -q 'stopped by SIGSTOP' slow.trace
    kill -CONT "$(cat pid)"
    assert_exits 0 $!
    SAGABOX_CLOCK=+1m send 0
    assert_file out/name a
}

@test "a few kills in a row do not make a file's message poison" {
    mbox-send out --to file:out/ --declare
    echo hello | mbox-put -q -t out
    for _ in {1..6}; do
        run -137 strace -o /dev/null -e trace=fsync -e inject=fsync:signal=KILL mbox-send
    done
    run -0 mbox-send
    assert_equal "$(cat out/*)" hello
}

@test "a draft goes once its delivery is discarded, skipped or replaced, and not when it is resumed" {
    mbox-send out --to 'file:out/{@id}' --retry-for 0s --declare
    put_lines out a b c d
    echo new >new
    run -1 traced -e inject=renameat2:error=EIO mbox-send
    poison-check --discard 1@out
    poison-check --skip 2@out
    poison-check --replace new 3@out
    poison-check --resume 4@out
    assert_equal "$(cat out/.sagabox-*)" d
    send 0
    assert_files out 3 4
    assert_equal "$(cat out/*)" $'new\nd'
}

@test "a draft that cannot be reached when its delivery is discarded is named" {
    mbox-send out --to 'file:out/{@id}' --retry-for 0s --declare
    put_lines out a
    run -1 traced -e inject=renameat2:error=EIO mbox-send
    mv out away
    run -0 --separate-stderr poison-check --discard 1@out
    assert_stderr "/out/$(ls -A away): "
    assert_stderr 'remove the draft'
}

@test "a draft or a directory that cannot be synced is not counted, and its neighbours are" {
    [[ $(sqlite_sync) == fdatasync ]] || skip "this SQLite's syncs would be counted too"
    mbox-send out --to 'file:out/{@id}' --retry 0 --declare
    put_count out 40
    save_box
    # The drafts' syncs are followed by the directory's, after they are written and once renamed.
    for n in 2:39 35:39 41:0 42:0; do
        rm -rf out/* out/.sagabox-*
        rewind_box
        mbox-ls >/dev/null # remakes a PostgreSQL box's scratch folder, which takes syncs
        run -0 traced -e "inject=fsync:error=EIO:when=${n%:*}" mbox-send
        assert_equal "$(grep -c '"ack"' <<<"$output")" "${n#*:}"
        SAGABOX_CLOCK=+1h send 0 --wait --fast-forward
        assert_equal "$(cat out/* | wc -c) $(find out -type f | wc -l)" '71 40'
    done
}

# As on NFS and sshfs, which have no RENAME_NOREPLACE.
@test "where a rename cannot refuse to overwrite, a kill still gives a file exactly once" {
    mbox-send p --to 'file:out/{@id}' --declare
    for call in linkat unlinkat:when=2 renameat fsync:when=3; do
        put_lines p "$call"
        traced -e inject=renameat2:error=EINVAL -e "inject=$call:signal=KILL" mbox-send -q || true
        find out -name '[0-9]*' -printf '%f\n' -delete >>taken
        mbox-send -q
        find out -type f -printf '%f\n' -delete >>taken
    done
    assert_file taken 1 2 3 4
}

@test "a rename whose answer a share has lost keeps its draft, and is not made twice" {
    mbox-send p --to 'file:out/{@id}' --declare
    put_lines p a
    run -0 traced -e inject=renameat2:error=ETIMEDOUT mbox-send
    mv out/.sagabox-*.tmp taken
    SAGABOX_CLOCK=+1h send 0
    assert_outcomes 1:ack
    assert_equal "$(ls -A out)" ''
}
