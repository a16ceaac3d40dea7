#!/usr/bin/env bats
# The keys of a put are looked up together, and each must fare as if it had come alone.
# shellcheck disable=SC2016,SC2154

load ../lib/upkeep

setup() {
    scratch_box
    mbox-sub a --declare
}

# put_lines [OPTION...]: prints each message's id, with a d after that of a duplicate's original.
put_lines() {
    mbox-put -t a --split lines --key-from .k "$@" |
        jq -r '"\(.id)\(if .duplicate then "d" else "" end)"' | paste -sd ' '
}

numbered() {
    seq -f '{"k":%.0f}' "$@"
}

conflicts() {
    { poison-check --json || true; } | jq -r .reason | sed -E 's/.*message ([0-9]+) has.*/\1/' |
        paste -sd ' '
}

found() {
    mbox-ls messages --json --where "$1" | jq -r .id | paste -sd ' '
}

@test "within one put, a key's first message wins, and each other body conflicts once" {
    printf '{"k":"%s","v":%d}\n' b 1 a 1 b 1 b 2 a 1 b 2 b 3 c 1 >lines
    assert_equal "$(put_lines lines)" '1 2 1d 2d 4d 8'
    assert_equal "$(conflicts)" '1 1'
    assert_equal "$(put_lines lines)" '1d 2d 1d 4d 2d 4d 7d 8d'
    assert_equal "$(conflicts)" '1 1'
    sound
}

@test "repeats are found wherever they lie among the stored keys" {
    { numbered 1000 7 3000 && numbered 9000 9010; } >old
    { numbered 900 3100 && numbered 5000 9000 && numbered 20000 -1 19000; } >new
    put_lines old >/dev/null
    put_lines new >/dev/null
    mbox-sub a --peek --body | cmp - <(awk '!seen[$0]++' old new)
    assert_equal "$(shuf new | put_lines | tr ' ' '\n' | grep -vc d)" 0
    sound
}

@test "keys that differ only in odd bytes, in spelling, or far from their start are not repeats" {
    long=$(printf 'x%.0s' {1..3000})
    printf '{"k":"%s"}\n' a 'a\u0001' 'a\u0001a' 'a ' A é '\u00ff' 7 7.0 007 ' 7' 7e0 \
        "${long}1" "${long}2" "${long:0:200}" "${long:0:201}" >lines
    assert_equal "$(put_lines lines)" "$(seq -s ' ' 16)"
    assert_equal "$(tac lines | put_lines)" "$(seq -s ' ' -f %.0fd 16 -1 1)"
    assert_equal "$(found '@key == 7')" '8 9 10 11 12'
    assert_equal "$(found "@key == \"${long}2\"")" 14
}

@test "a key is apart in each type, and a search finds it in all of them" {
    mbox-sub b --declare
    for type in b a b a; do numbered 3 | mbox-put -q -t "$type" --split lines --key-from .k; done
    assert_equal "$(found '@key == 2')" '2 5'
    assert_equal "$(found '@key in [3, 1, 4]')" '1 3 4 6'
}

@test "a key is free again once its message is purged with the trail, and its neighbours are not" {
    numbered 1 2 200 | put_lines >/dev/null
    settle a
    mbox-ctl -q purge --older-than 0 --trail 0
    numbered 2 2 200 | put_lines >/dev/null
    numbered 200 | put_lines >news
    assert_equal "$(tr ' ' '\n' <news | grep -c d)" 100
    mbox-sub a --peek --body | cmp - <(numbered 2 2 200 && numbered 1 2 200)
    sound
}

@test "a message that has overtaken a large put, with its key and another body, is still known" {
    numbered 20000 >lines
    stopped_at clock_nanosleep 1 mbox-put -q -t a --split lines --key-from .k lines
    assert_equal "$(put_lines <<<'{"k":20000,"v":1}')" 20001
    kill -CONT "$stopped"
    wait $! || true
    assert_equal "$(put_lines <<<'{"k":20000,"v":1}')" 20001d
    assert_equal "$(conflicts)" 20001
}
