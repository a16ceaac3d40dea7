#!/usr/bin/env bats
# What the tools write, and the flows that we show, are held to the files in schemas/.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/manual

# validate SCHEMA FILE: each of its lines. Prints the lines that do not fit.
validate() {
    local part instances=()
    split -l 1 -d "$2" "$2."
    for part in "$2".*; do instances+=(-i "$part"); done
    /usr/bin/jsonschema -o pretty "${instances[@]}" "$ROOT/schemas/$1.schema.json" 2>"$2-errors" |
        grep -c SUCCESS
}

grammar() {
    node "$ROOT/tests/manual/grammar.mjs" "$ROOT/schemas/flow.ebnf" "$@"
}

@test "news and envelopes of every format fit their schemas, and have no other members" {
    mbox-sub all -t '*' --declare
    mbox-send copy -t '*' --to file:out/ --envelopes --declare
    printf 'flow f\nreceive m = f\npublish g $m\n' >f.flow
    {
        echo '{"total":19.90}' | mbox-put -k 1 -p a=b
        echo '{"total":19.90}' | mbox-put -k 1
        echo '<a>é</a>' | mbox-put
        printf 'tab\t"quote"' | mbox-put
        printf '\0\377' | mbox-put
        mbox-put </dev/null
        printf 'a,b\n1,2\n' | mbox-put --split csv
        echo '"text"' | mbox-put --split lines --format json -t f | scope-run f.flow
    } >news
    mbox-send -q
    { mbox-sub all --peek && mbox-sub all && cat out/*; } >envelopes
    assert_equal "$(validate news news)" 8
    assert_equal "$(validate envelope envelopes)" 24
    assert_equal "$(jq -sc 'map(keys[]) | unique' envelopes)" \
        "$(jq -c '.properties | keys' "$ROOT/schemas/envelope.schema.json")"
    assert_equal "$(jq -sc 'map(keys[]) | unique' news)" '["box","duplicate","id","type"]'
}

@test "the schemas refuse what the tools never write" {
    echo 'some text' | mbox-put -q -t a
    mbox-sub a >good
    jq -c '., del(.body), .id = "1", .format = "csv", .body = 1, .format = "binary",
        .columns = true' good >envelopes
    assert_equal "$(validate envelope envelopes)" 1
    assert_equal "$(validate news good)" 0
}

@test "the grammar produces every flow in the examples, the README and the manual" {
    extract_examples
    grammar examples/*.flow "$ROOT"/share/examples/*/*.flow "$ROOT"/tests/bench/*.flow
}

@test "the grammar and the parser refuse the same slips" {
    local slip count=0
    for slip in 'if true' end 'send $m p' 'run a | b' 'set x = 1 +' 'set x = 1 < 2 < 3' 'undo a' \
        'set x = {a 1}' 'set x = $m .a' 'delay 2w' 'log1' "run 'a" $'parallel\nlog 1\nend'; do
        count=$((count + 1))
        printf 'flow f\nport p\nreceive m = f\n%s\n' "$slip" >"$count.flow"
        run -65 scope-run --check "$count.flow"
    done
    printf 'flow f\nport p\nreceive m = f\nlog 1\n' >good.flow
    run -1 grammar ./*.flow
    assert_equal "${#lines[@]}" "$count"
    refute_output --partial good.flow
}
