#!/usr/bin/env bats
# Purging takes what is old and settled, gives its space back, and takes nothing else.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/upkeep

has_body() {
    mbox-ls body "$1" >/dev/null 2>&1
}

lacks_body() {
    local status=0
    mbox-ls body "$1" >/dev/null 2>&1 || status=$?
    ((status == 66))
}

purge_all() {
    mbox-ctl -q purge --older-than 0 --trail 0 "$@"
}

# long_ago AGE COMMAND...
long_ago() {
    SAGABOX_CLOCK=-$1 "${@:2}"
}

# old_message AGE BODY [PUT-OPTION...]: one that was put and settled so long ago.
old_message() {
    long_ago "$1" mbox-put -q -t a "${@:3}" <<<"$2"
    long_ago "$1" settle a
}

@test "bodies go after 30 days, and the trail and keys after 400" {
    old_message 401d one -k 1
    old_message 31d two -k 2
    old_message 29d three
    run -0 mbox-ctl purge -n --json
    assert_output '{"bodies":2,"bytes":8,"trails":1,"instances":0,"kept":0}'
    has_body 1
    run -0 mbox-ctl purge --json
    assert_output '{"bodies":2,"bytes":8,"trails":1,"instances":0,"kept":0}'
    run -66 mbox-trace 1
    run -66 --separate-stderr mbox-ls body 2
    assert_stderr 'message 2: its body has been purged'
    run -0 mbox-trace 2
    assert_output --partial delivered
    run -0 mbox-ls messages
    assert_line --regexp '^ *2 .*\(purged\)'
    has_body 3
    assert_equal "$(mbox-put -t a -k 1 <<<one | jq -c '[.id, .duplicate]')" '[4,null]'
    assert_equal "$(mbox-put -t a -k 2 <<<two | jq -c '[.id, .duplicate]')" '[2,true]'
    run -0 mbox-ctl purge
    assert_output ''
    sound
}

@test "age counts from when a message was settled" {
    long_ago 40d mbox-put -q -t a <<<late
    settle a
    mbox-ctl purge
    has_body 1
}

@test "ids are not given again when the newest message has gone" {
    old_message 1s one
    purge_all
    run -0 mbox-ls messages
    assert_output ''
    assert_equal "$(mbox-put -t a <<<two | jq .id)" 2
    sound
}

@test "--from-start, resend and filters pass over purged bodies" {
    old_message 31d '{"n":1}'
    old_message 1d '{"n":2}'
    mbox-ctl -q purge
    run -0 mbox-sub late -t a --where '.n > 0' --from-start --peek --body
    assert_output '{"n":2}'
    run -0 mbox-sub late -t a --from-start --ack --body
    assert_output '{"n":2}'
    assert_equal "$(mbox-ctl resend a --where true --json | jq -r .ref)" 2@a
    assert_equal "$(mbox-ls messages --json --where '.n > 0' | jq .id)" 2
    sound
}

@test "what is unsettled stays, and holds up nothing after it" {
    mbox-sub a --declare
    mbox-sub b --declare
    mbox-put -q -t a <<<suspended
    run -1 mbox-sub a -- sh -c 'exit 65'
    mbox-put -q -t nobody <<<unrouted
    mbox-put -q -t a --delay 1d <<<delayed
    run -1 mbox-put -q -t a --format json <<<refused
    mbox-put -q -t b <<<leased
    mbox-sub b >/dev/null
    mbox-put -q -t b <<<ready
    old_message 1s settled
    run -0 mbox-ctl purge --older-than 0 --trail 0 --json
    assert_output '{"bodies":1,"bytes":8,"trails":1,"instances":0,"kept":6}'
    assert_equal "$(for id in {1..6}; do mbox-ls body "$id"; done | xargs)" \
        'suspended unrouted delayed refused leased ready'
    sound
}

@test "a blob goes with the last of its messages, and the disk gets its space back" {
    skip_if_postgres
    mbox-sub a --declare
    mbox-sub last -t a --where '@record == 10000' --declare
    lines 10000 >file
    mbox-put -q -t a --split lines file
    head -c 30000 /dev/zero >small
    for _ in {1..40}; do mbox-put -q -t a small; done
    settle a
    mbox-ctl -q purge --older-than 0
    lacks_body 1
    assert_equal "$(blob_count)" 1
    assert_equal "$(mbox-sub last --ack --body)" "$(tail -n 1 file)"
    mbox-ctl -q purge --older-than 0
    assert_equal "$(blob_count)" 0
    (($(du -sk "$SAGABOX" | cut -f 1) < 500))
    sound
}

@test "a live instance keeps its message, its replies and the trail of what it sent" {
    flow <<'END'
port out 'exec:true'
receive first = reply by .to = 1
scope ship long-running
    send $m to out acked
compensation
    if delivered("out")
        run note undo $m.v $first.v
    end
end
receive second = reply by .to = 2
run note $m.v $first.v $second.v
throw broken "on purpose"
END
    scope-run --declare f.flow
    mbox-put -q -t f <<<'{"v":"start"}'
    mbox-put -q -t reply <<<'{"to":1,"v":"one"}'
    scope-run -q
    purge_all
    mbox-put -q -t reply <<<'{"to":2,"v":"two"}'
    run -1 scope-run -q
    assert_file did 'start one two' 'undo start one'
    sound
}

@test "an instance that has ended can be compensated for as long as it is kept" {
    flow <<'END'
receive r = reply by .to = 1
run true
undo note undo $m.v $r.v
END
    scope-run --declare f.flow
    mbox-put -q -t f <<<'{"v":"start"}'
    mbox-put -q -t reply <<<'{"to":1,"v":"one"}'
    scope-run -q
    mbox-ctl -q purge --older-than 0
    compensate f/1
    assert_file did 'undo start one'
    mbox-ctl -q purge --older-than 0
    lacks_body 1
    lacks_body 2
    run -1 --separate-stderr poison-check --restart f/1
    assert_stderr 'too late to restart'
    assert_equal "$(mbox-ls instances --json | jq -r .state)" compensated
    assert_equal "$(mbox-ctl purge --older-than 0 --trail 0 --json | jq .instances)" 1
    run -66 compensate f/1
    sound
}

@test "a send that a flow has yet to release stays" {
    flow <<'END'
port out 'exec:hang "$(cat)"'
scope both atomic
    send "first" to out acked
    send "second" to out acked
end
END
    scope-run --declare f.flow
    touch hang-first
    mbox-put -q -t f <<<go
    background scope-run -q
    eventually has_lines did 1
    purge_all
    rm hang-first
    wait $!
    assert_file did first second
}

@test "a corrected body stays until its delivery is settled" {
    mbox-put -q -t a <<<wrong
    run -1 mbox-sub a -- sh -c 'exit 65'
    poison-check -q 1@a --replace - <<<right
    purge_all
    run -0 mbox-sub a --ack --body
    assert_output right
    purge_all
    lacks_body 2
    sound
}

@test "a script keeps its output as long as bodies and its name as long as its trail" {
    scope-run nightly -- sh -c 'note ran; seq 1000' >first
    mbox-ctl -q purge --older-than 1h
    scope-run nightly -- sh -c 'note ran; seq 1000' | cmp - first
    mbox-ctl -q purge --older-than 0
    run -66 scope-run nightly -- sh -c 'note ran; seq 1000'
    scope-run -q nightly -- sh -c 'note ran; seq 1000'
    assert_file did ran
    purge_all
    scope-run nightly -- sh -c 'note ran; seq 1000' | cmp - first
    assert_file did ran ran
    sound
}

@test "a kept file is forgotten only after 400 days, whatever the retention" {
    mkdir old new
    echo x | tee old/file >new/file
    long_ago 401d mbox-put -q -t a --spool old --keep --settle 0
    mbox-put -q -t a --spool new --keep --settle 0
    purge_all
    assert_equal "$(mbox-put -t a --spool new --keep --settle 0 | wc -l)" 0
    assert_equal "$(mbox-put -t a --spool old --keep --settle 0 | wc -l)" 1
}

@test "a spool's claim on a file that is in the box never expires" {
    skip_if_postgres
    mkdir in
    echo x >in/file
    for ((n = 1; ; n++)); do
        long_ago 401d killed_at unlink,unlinkat "$n" mbox-put -t a --spool in --settle 0
        [[ -z $(mbox-ls messages) ]] || break
    done
    [[ -n $(find in -type f -size 1) ]]
    long_ago 401d settle a
    purge_all
    assert_equal "$(mbox-put -t a --spool in --settle 0)" ''
}

@test "--archive keeps what goes, in a form that can be put back" {
    mbox-sub a --declare
    old_message 1s '{"total":19.90}' -p file=a.csv
    head -c 2000000 /dev/urandom >large
    mbox-put -q -t a large
    settle a
    mbox-put -q -t a <<<unsettled
    purge_all --archive old.tar
    tar -xOf old.tar trail/000001.jsonl | jq -r '"\(.ref) \(.event)"' >events
    assert_file events '1 stored' '1@a delivered' '2 stored' '2@a delivered'
    export SAGABOX=$PWD/other
    mbox-put -q --unpack --member 'messages/*' --envelopes old.tar
    assert_equal "$(mbox-ls messages --json | jq -r .props.file | xargs)" 'a.csv large'
    assert_equal "$(mbox-ls body 1)" '{"total":19.90}'
    mbox-ls body 2 | cmp - large
}

@test "nothing goes unless its archive is durable" {
    old_message 1s one
    touch taken.zip
    run -1 purge_all --archive taken.zip
    run -64 purge_all --archive old.txt
    run -66 purge_all --archive nowhere/old.zip
    run -74 traced -e trace=fsync -e inject=fsync:error=EIO \
        mbox-ctl purge --older-than 0 --archive old.zip
    [[ ! -e old.zip ]]
    has_body 1
}

@test "what is settled while the archive is written waits for the next one" {
    mbox-put -q -t b <<<later
    old_message 1s one
    stopped_at linkat 1 mbox-ctl -q purge --older-than 0 --archive old.zip
    long_ago 1h settle b
    kill -CONT "$stopped"
    wait $!
    has_body 1
    lacks_body 2
}

@test "a purge that is killed at any commit or removal is finished by the next" {
    skip_if_postgres
    head -c 2000000 /dev/zero >large
    for type in a b a; do mbox-put -q -t "$type" large; done
    settle a
    mv "$SAGABOX" before
    for call in "$(sqlite_sync)" unlinkat; do
        for ((n = 1; ; n++)); do
            rm -rf "$SAGABOX" && cp -a before "$SAGABOX"
            killed_at "$call" "$n" mbox-ctl purge --older-than 0 || break
            sound
            mbox-ctl -q purge --older-than 0
            assert_equal "$(blob_count)" 1
            mbox-ls body 2 | cmp - large
        done
        ((n > 2))
    done
}

@test "ordinary runs purge, but not under a shifted clock" {
    old_message 31d one
    old_message 1d two
    SAGABOX_CLOCK=+500d settle a
    SAGABOX_CLOCK=+500d run -64 mbox-ctl purge
    has_body 1
    settle a
    lacks_body 1
    has_body 2
}

@test "a box that has only scripts is purged too" {
    long_ago 401d scope-run old -- true
    scope-run new -- true
    assert_equal "$(mbox-ls instances --json | jq -r .id)" new
}

@test "nothing is purged for a week after the clock has jumped, unless a person vouches for it" {
    skip_if_postgres
    skip_if_sanitized
    mbox-put -q -t a <<<one
    settle a
    faketime -f +60d mbox-sub a --ack --body
    faketime -f +61d mbox-sub a --ack --body
    run -75 --separate-stderr faketime -f +61d mbox-ctl purge
    assert_stderr 'the clock has jumped'
    has_body 1
    faketime -f +61d mbox-ctl -q purge --force
    lacks_body 1
}

@test "retain shows and sets the retention" {
    run -0 mbox-ctl retain --json
    assert_output '{"bodies":"30d","trail":"400d"}'
    [[ -n ${TEST_POSTGRES:-} || ! -e $SAGABOX ]]
    mbox-ctl retain --bodies forever --trail 36h
    run -0 mbox-ctl retain --json
    assert_output '{"bodies":"forever","trail":"36h"}'
    old_message 900d one
    settle a
    has_body 1
    mbox-ctl retain --bodies 1d --trail forever
    settle a
    lacks_body 1
    mbox-trace -q 1
    run -64 mbox-ctl retain --bodies soon
    run -64 mbox-ctl retain --older-than 1d
    run -64 mbox-ctl purge --bodies 1d
}

@test "retain says when it shortens a period, and how to go back" {
    run -0 mbox-ctl retain --bodies forever
    assert_output ''
    run -0 --separate-stderr mbox-ctl retain --bodies 500d -n
    assert_stderr 'bodies would be kept for 500d, down from forever'
    run -0 mbox-ctl retain --bodies 3d
    assert_line 'mbox-ctl: bodies are now kept for 3d, down from forever'
    assert_line 'mbox-ctl: trails and keys are now kept for 400d, down from forever'
    assert_output --partial 'deleted for good'
    line=${output##*to go back, run ?}
    sh -c "${line%?}"
    run -0 mbox-ctl retain --json
    assert_output '{"bodies":"forever","trail":"400d"}'
}

@test "a follower purges by itself" {
    mbox-ctl retain --bodies 0 --trail 0
    background mbox-sub a -f -- note taken
    mbox-put -q -t a <<<one
    eventually has_lines did 1
    eventually lacks_body 1
}

@test "a box under steady load with a short retention stops growing" {
    skip_if_postgres
    flow <<<'publish done $m'
    scope-run --declare f.flow
    mbox-sub 'done' --declare
    seq -f '{"id":%.0f,"note":"something to take up a little room"}' 1500 >orders
    for round in {1..8}; do
        # In place of waiting, each round is dated back, and a new retention makes a sweep due.
        long_ago 2h mbox-put -q -t f --split lines --key-from ".id + $round * 10000" orders
        long_ago 2h scope-run -q
        mbox-ctl retain --bodies 1h --trail 1h
        long_ago 2h settle 'done'
        eventually sh -c 'scope-run -q; [ -z "$(mbox-ls messages)" ]'
        (($(du -sk "$SAGABOX" | cut -f 1) < 1000))
    done
    for table in chunk work undo stash 'log WHERE ref > 0' mail; do
        assert_equal "$(sqlite3 "$SAGABOX/journal.db" "SELECT count(*) FROM $table")" 0
    done
    (($(sqlite3 "$SAGABOX/journal.db" 'SELECT count(*) FROM name') < 4))
    sound
}

@test "counts are exact however large, and verify checks their tally" {
    mbox-sub a --order-by '.n % 3' --declare
    seq -f '{"n":%.0f}' 1500 | mbox-put -q -t a --split json
    run -1 mbox-sub a --max 7 -- sh -c '[ "$SAGABOX_ID" != 2 ] || exit 65'
    mbox-sub a --ordered --declare
    run -0 mbox-ls
    assert_line --regexp '^a +subscription +1,?493 '
    sound
    skip_if_postgres
    sqlite3 "$SAGABOX/journal.db" 'UPDATE tally SET n = n + 1'
    run -1 mbox-ctl verify
    assert_output --partial 'the tally of its queue is wrong'
}
