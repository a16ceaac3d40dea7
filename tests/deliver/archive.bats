#!/usr/bin/env bats
# Ports whose destination is archive:.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/delivery

# assert_members ARCHIVE NAME...
assert_members() {
    assert_equal "$(bsdtar -tf "$1" | xargs)" "${*:2}"
}

@test "all that is due goes into one archive, named after its first message" {
    head -c 3000000 /dev/urandom >large
    put_lines out '{"a":1}' text
    mbox-put -q -t out large large large large
    mbox-put -q -t out </dev/null
    send 0 out --to 'archive:out/{@id}.zip' --member 'in/{@id}'
    assert_outcomes {1..7}:ack
    assert_equal "$(ls -A out)" 1.zip
    assert_members out/1.zip in/{1..7}
    assert_equal "$(bsdtar -xOf out/1.zip in/2)" text
    bsdtar -xOf out/1.zip in/6 | cmp - large
}

@test "--batch bounds an archive, and the name gives the format" {
    put_count out 5
    send 0 out --to 'archive:out/{@id}.tar.gz' --batch 2 --member '{@id}' --envelopes
    assert_equal "$(cd out && echo *)" '1.tar.gz 3.tar.gz 5.tar.gz'
    assert_equal "$(gzip -dc out/3.tar.gz | tar -xO | jq -r .body | xargs)" '3 4'
    put_lines other '{}'
    send 0 other --to archive:other/
    assert_regex "$(bsdtar -tf other/*.zip)" '^000000006-.*\.json$'
    send 64 other --to archive:out/a.rar
}

@test "F6: a member's name cannot leave the archive, nor hide another member" {
    put_lines out '{"n":"../x"}' '{"n":"a/b.pdf"}' '{"n":"..\\x"}' '{}' '{"n":"a/b.pdf"}' '{"n":"c"}'
    send 1 out --to 'archive:out/{@id}.zip' --member '{.n}'
    assert_outcomes 1:nack 3:nack 4:nack 5:retry 2:ack 6:ack
    assert_members out/2.zip a/b.pdf c
    SAGABOX_CLOCK=+1m send 0
    assert_members out/5.zip a/b.pdf
}

@test "a name that exists is a failure, unless --overwrite" {
    mbox-send out --to archive:out/all.tar --member '{@id}' --declare
    echo mine >out/all.tar
    put_count out 2
    send 0
    assert_outcomes 1:retry 2:retry
    assert_file out/all.tar mine
    SAGABOX_CLOCK=+1m send 0 out --overwrite
    assert_members out/all.tar 1 2
}

# stick_archive: suspends the messages 1 to 3, whose draft of out/all.tar is recorded.
stick_archive() {
    mbox-send out --to archive:out/all.tar --member '{@id}' --retry 0 --declare
    put_count out 3
    run -137 traced -o trace -e inject=renameat2:signal=KILL mbox-send
    touch out/all.tar
    send 1
    rm out/all.tar
}

@test "a name that is taken after the draft was recorded loses no member" {
    stick_archive
    poison-check --resume 2@out
    send 0
    poison-check --resume --all
    send 0
    assert_equal "$(ls -A out)" all.tar
    assert_members out/all.tar 1 2 3
}

@test "an outage in mid-backlog suspends nothing and loses nothing" {
    put_count out 6
    send 0 out --to 'archive:out/{@id}.tar' --member '{@id}' --retry 0 --rate 2/1h
    mv out away
    SAGABOX_CLOCK=+2h send 0
    assert_outcomes 3:retry 4:retry
    mv away out
    SAGABOX_CLOCK=+9h send 0 --wait --fast-forward
    assert_equal "$(cat out/* | tar -it | sort | xargs)" '1 2 3 4 5 6'
}

@test "F10: a key has one message in each archive, in order" {
    put_lines out '{"k":"A"}' '{"k":"A"}' '{"k":"B"}'
    send 0 out --to 'archive:out/{@id}.tar' --member '{@id}' --order-by .k
    assert_members out/1.tar 1 3
    assert_members out/2.tar 2
}

@test "killed at any point, it gives each message exactly once to a reader that takes archives" {
    local call n kills=0
    take_away() { find out -name '*.tar' -exec tar -tf {} \; -delete >>taken; }
    mbox-send out --to 'archive:out/{@id}.tar' --member '{@id}' --declare
    put_count out 3
    save_box
    for call in write fsync "$(commit_call "$(sqlite_sync)")" renameat2; do
        for ((n = 1; ; n++, kills++)); do
            rm -rf taken
            rewind_box
            { traced -o trace -f -e "inject=$call:signal=KILL:when=$n" mbox-send -q; } 2>log || true
            take_away
            SAGABOX_CLOCK=+1m mbox-send -q
            take_away
            [[ $(sort taken | xargs) == '1 2 3' && -z $(ls -A out) ]] ||
                fail "killed at $call $n: $(cat taken; ls -A out)"
            grep -q 'killed by SIGKILL' trace || break
        done
    done
    assert [ "$kills" -gt 8 ]
}

@test "F9: while a large file and a large archive are written, in little memory, other ports go on" {
    skip_if_sanitized
    head -c 80M /dev/zero | mbox-put -q -t large
    mbox-send a -t large --to file:a/ --declare --from-start
    mbox-send b -t large --to archive:b/large.tar --declare --from-start
    put_lines c small
    mbox-send c --to file:c/ --declare
    run -0 capped mbox-send
    assert_equal "$(jq -r .port <<<"${lines[0]}")" c
    tar -xOf b/large.tar | cmp - a/*
    assert_equal "$(stat -c %s a/*)" $((80 << 20))
}

@test "a member that is discarded or replaced does not go out in the draft that it shared" {
    stick_archive
    poison-check --discard 2@out
    echo new | poison-check --replace - 3@out
    poison-check --resume --all
    send 0
    assert_equal "$(ls -A out)" all.tar
    assert_members out/all.tar 1 3
    assert_equal "$(bsdtar -xOf out/all.tar 3)" new
}

@test "dropping a port removes its draft" {
    stick_archive
    mbox-ctl drop out --force
    assert_equal "$(ls -A out)" ''
}
