#!/usr/bin/env bats
# What is erased or purged is in no file of the box, and all else is as it was.
# shellcheck disable=SC2016,SC2119,SC2120,SC2154

load ../lib/upkeep
load ../lib/fixture

erase_ann() {
    mbox-ctl erase --where '.email == "ann@secret"' "$@"
}

people() {
    printf '{"email":"%s"}\n' bob@kept ann@secret cy@kept
}

# gone: what was to go is nowhere, and the box is sound.
gone() {
    assert_box_lacks '@secret\|secret-[ou]\|job-secret'
    sound
}

listed() {
    mbox-ls messages --json "$@" | jq -r .id | paste -sd ' '
}

@test "erase takes a body, its key, properties, errors and duplicates, and leaves its neighbours" {
    mbox-sub a --declare
    people | mbox-put -q -t a --split lines --key-from .email --promote to=.email
    { people; echo '{"email":"di@kept"}'; } | mbox-put -q -t a --split lines --key-from .email
    run -1 mbox-sub a --retry 0 -- sh -c 'grep secret >&2 || exit 0; exit 65'
    run -1 erase_ann
    assert_output --partial '2@a: is unfinished'
    poison-check -q --discard 2@a
    run -0 --separate-stderr erase_ann -n --json
    assert_output '{"ref":"2","action":"erased","done":false}'
    assert_equal "$(listed)" '1 2 3 7'
    run -0 erase_ann --note 'request 88'
    assert_output --partial 'not erased: backups'
    gone
    assert_equal "$(listed)" '1 3 7'
    assert_equal "$(listed --where '@to == "cy@kept"')" 3
    assert_equal "$(mbox-ls body 3)" '{"email":"cy@kept"}'
    run -0 mbox-ctl history
    assert_output --regexp 'erased.*1 message, by .*: request 88'
    mbox-ctl -q purge --older-than 0 --trail 0
    sound
}

@test "erase follows a message through instances, replies, batches and scripts" {
    flow <<'END'
run out = echo $m.email
undo echo $out
log $out
publish copy { to: $m.email }
END
    scope-run f.flow
    mbox-sub copy --declare
    mbox-send again --declare --gather --map . --to "file:$PWD/batch-{@id}"
    people | mbox-put -q -t f --split lines
    scope-run f.flow
    run -1 erase_ann
    mbox-sub copy -- sh -c 'to=$(jq -r .to); scope-run "job-${to#*@}$$" -- echo "$to" | mbox-put -q -t again'
    mbox-send again
    grep -q secret batch-*
    erase_ann
    gone
    assert_equal "$(instance 'select(.flow == "f").id' | paste -sd ' ')" 'f/1 f/3'
    assert_equal "$(mbox-ls messages --json -t again | wc -l)" 2
    mbox-trace 1 3 >/dev/null
    run -66 mbox-trace 2
    compensate f/1
}

# Puts each on its own, so that no two share an entry in the trail.
put_people() {
    people | while read -r line; do mbox-put -q -t "$1" <<<"$line"; done
}

@test "erase takes the error that a batch's command gave for all its messages" {
    mbox-sub a --declare
    put_people a
    run -1 mbox-sub a --batch 3 --retry 0 -- sh -c '! grep secret >&2'
    poison-check --discard --all
    mbox-put -q -t a <<<'{"email":"di@kept"}'
    run -1 mbox-sub a --retry 0 -- sh -c 'echo a later error >&2; exit 1'
    erase_ann
    gone
    mbox-trace 3 | grep failed
    mbox-trace 4 | grep 'attempt 1: exit status 1: a later error'
}

@test "erase takes the error that a worker's death gave to other instances" {
    cat >w.sh <<'END'
while read -r line; do
    case $line in *secret*) echo "$line" >&2 && exit 1 ;; esac
    echo "$line" | jq -c '{key}'
done
END
    flow <<'END'
worker w sh w.sh
run w step
END
    scope-run --declare f.flow
    put_people f
    run -1 scope-run -j 4
    mbox-trace 3 | grep secret
    mbox-ctl terminate f/2
    erase_ann
    gone
}

@test "erase takes the error of a batch that was never built" {
    mbox-send a --declare --gather --map '[number($x.email) for x in .]' --to "file:$PWD/out/"
    for action in --resume --discard; do
        mbox-put -q -t a <<<'{"email":"ann@secret"}'
        run -1 mbox-send a --map '[number($x.email) for x in .]'
        assert_output --partial '"ann@secret" is not a number'
        poison-check "$action" --all
        mbox-send a --map .
    done
    run -0 mbox-trace --sent 1
    refute_output --partial 'not sent'
    erase_ann
    gone
}

@test "erase reaches the instance that took a reply" {
    flow <<'END'
receive r = reply by .id = $m.id
log $r.email
publish copy $r
END
    scope-run f.flow
    mbox-sub copy --declare
    put '{"id":1}'
    scope-run f.flow
    put '{"id":1,"email":"ann@secret"}' reply
    scope-run f.flow
    settle copy
    erase_ann
    gone
    assert_equal "$(listed)" 1
}

@test "erase blanks a body in a blob, and a backup of what is left restores" {
    mbox-sub a --declare
    { lines 4000; people; lines 4000; } | mbox-put -q -t a --split lines
    settle a
    erase_ann
    gone
    assert_equal "$(mbox-ls body 4003)" '{"email":"cy@kept"}'
    mbox-ctl backup box.tar
    run -1 grep -a secret box.tar
    mbox-ctl -q -b other restore box.tar
    mbox-ctl -b other verify
}

@test "erase works beside a running tool, and removes the journal from before an upgrade" {
    skip_if_postgres
    unpack_fixture directory
    mbox-sub people --declare
    background mbox-sub people -f -- sh -c 'cat >>seen'
    people | mbox-put -q -t people --split lines
    eventually has_lines seen 3
    eventually erase_ann
    assert_box_lacks ann@secret
    [[ ! -e $SAGABOX/journal.format-1.db ]]
    people | mbox-put -q -t people --split lines
    eventually has_lines seen 6
}

@test "erase needs --where and a box" {
    run -64 mbox-ctl erase
    run -66 erase_ann
}

@test "a purge leaves nothing in the log, nor in a blob that other bodies keep" {
    mbox-sub a --declare
    put '{"email":"ann@secret"}' a
    { people; lines 8000; } | mbox-put -q -t a --split lines
    mbox-sub a --ack --body --max 7000 >/dev/null
    mbox-ctl -q purge --older-than 0
    gone
    assert_equal "$(mbox-sub a --ack --body | tail -1)" "$(lines 8000 | tail -1)"
}

@test "the output and undo of a secret step are gone once its job is discarded, or purged" {
    script job <<'END'
scope-run one --secret -- printf 'sec%s' ret-output
scope-run two --secret --undo "test -e undoable && echo sec$(echo ret)-undo" -- true
exit "$1"
END
    run ! scope-run failing --fast-forward -- ./job 1
    poison-check -q --discard failing
    gone
    run -0 scope-run working -- ./job 0
    mbox-ctl -q purge --older-than 0 --trail 0
    gone
}

@test "an erase that matches nothing says so" {
    people | mbox-put -q -t person --split lines
    run -0 mbox-ctl erase --where '.emial == "ann@secret"'
    assert_line 'mbox-ctl: no message matches, so none is erased'
}

@test "erase names the refused rows and the messages that it could not check" {
    mbox-sub person --declare
    printf '%s\n' name,email Ann,ann@secret 'Lee, Ann,ann@secret' 'B, b,bob@kept' Cy,cy@kept x \
        >in.csv
    run -1 mbox-put -q -t person --split csv --header-line 1 --promote email=.email in.csv
    mbox-put -q -t person <<<'a letter from ann@secret'
    settle person
    poison-check -q --discard 2@sagabox.refused
    refused='mbox-ctl: not checked: 3 inputs that mbox-put refused, and stored unparsed: 2-3, 5'
    run -0 mbox-ctl erase -n --where '@email == "ann@secret"'
    assert_line "$refused"
    refute_output --partial 'cannot look into'
    run -0 erase_ann
    assert_line "$refused"
    assert_line 'mbox-ctl: not checked: 1 message that the expression cannot look into: 6'
    run -0 mbox-ctl erase --where '"ann@secret" in .'
    assert_line --partial 'stored unparsed: 3, 5'
    gone
    run -0 erase_ann
    assert_line --partial 'stored unparsed: 3, 5'
    refute_output --partial 'cannot look into'
}

@test "erase names a message on which its expression faults, and no message that it has checked" {
    mbox-sub person --declare
    printf '%s\n' '{"age":[1]}' '{"age":3}' '<p><age>4</age></p>' |
        while read -r body; do mbox-put -q -t person <<<"$body"; done
    run -0 mbox-ctl erase -n --where '.age > 30'
    assert_line 'mbox-ctl: not checked: 1 message that the expression cannot look into: 1'
    run -0 erase_ann -n
    refute_output --partial 'not checked'
}
