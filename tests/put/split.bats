#!/usr/bin/env bats
# mbox-put --split lines, json and auto.
# shellcheck disable=SC2154

load ../lib/helper
load ../lib/intake

@test "lines: each that is not empty is a message, less its line end" {
    printf '\xef\xbb\xbfone\r\n\r\n {"a":1}\n\n last ' >in
    put 0 --split lines in
    assert_messages '[.format, .body, .props.record, .props.records, .props.input]' \
        '["text","one",1,3,1]' '["json",{"a":1},2,3,1]' '["text"," last ",3,3,1]'
}

@test "lines: from a pipe they are committed as they arrive, as one input" {
    mkfifo pipe
    background mbox-put -q --split lines pipe
    exec 7>pipe
    printf 'a\nb' >&7
    eventually has_messages 1
    printf 'c\n' >&7
    eventually has_messages 2
    exec 7>&-
    wait $!
    assert_messages '[.body, .props.input, .props.record]' '["a",1,1]' '["bc",1,2]'
}

@test "lines: a file that is not UTF-8 is suspended whole, and --encoding is named" {
    printf 'fine\ncaf\xe9\n' >in
    assert_damaged in 'in: line 2: not UTF-8 text; --encoding' --split lines
    put 0 --split lines --format binary in
    assert_messages .format binary binary
}

@test "lines: from a pipe, a bad or overlong line is suspended alone" {
    put 1 --split lines --limit parsed=10 < <(printf 'a\n\xe9\nmuch too long\nb\n')
    assert_messages .body a b
    assert_equal "$(refused .reason | cut -d: -f2)" $' line 2\n line 3'
}

@test "lines: when a pipe's encoding fails, the rest of it is kept" {
    put 1 --split lines --encoding windows-1252 < <(printf '\xe9\nab\x81c\nd\n')
    assert_messages .body é
    for ref in $(refused .ref); do mbox-ls body "$ref"; done | cmp - <(printf 'ab\x81c\nd\n')
}

@test "lines and JSON values larger than memory are streamed" {
    skip_if_sanitized
    { printf '1\n"' && head -c 70M /dev/zero | tr '\0' x && printf '"\r\n2\n'; } >in
    capped mbox-put -q --split lines < <(cat in)
    capped mbox-put -q --split json in
    for id in 2 5; do
        assert_equal "$(mbox-ls body $id | wc -c)" $(((70 << 20) + 2))
    done
    assert_equal "$(mbox-ls body 3)$(mbox-ls body 6)" 22
}

@test "F3: killed in the middle of 1,000 records, the next run gives exactly 1,000" {
    mkdir in
    seq -f "%g $(repeat x 300)" 1000 >in/records
    # A rehearsal finds which read is the file's third, with most of its records in hand.
    cp -r in copy
    rehearsal=rehearsal
    [[ -z ${TEST_POSTGRES:-} ]] || { save_box && rehearsal=${SAGABOX}_saved; }
    traced -e trace=read mbox-put -q -b "$rehearsal" --spool copy --settle 0s --split lines
    third=$(($(grep -n '^read(.*, "1 x' trace | cut -d: -f1) + 2))
    run -137 traced -e trace=read -e inject=read:signal=KILL:when=$third \
        mbox-put --spool in --settle 0s --split lines
    assert_no_messages
    assert [ ! -e in/records ]
    put 0 --spool in --settle 0s --split lines
    assert_equal "$(messages .props.record)" "$(seq 1000)"
}

@test "json: JSON Lines, concatenated values and arrays, with their digits untouched" {
    printf '{"a":19.90}\r\n\r\n[1]\n"x"\n' >lines
    printf '{\n  "a": 19.90\n}[1] "x"' >concatenated
    printf '\xef\xbb\xbf [\n{"a":19.90} ,[1],\n"x"\n]\n' >array
    for file in lines concatenated array; do
        put 0 --split json $file
        run mbox-sub all --ack
        assert_equal "$(jq -c '[.format, .body]' <<<"$output" | paste -s)" \
            $'["json",{"a":19.9}]\t["json",[1]]\t["json","x"]'
        assert_output --partial 19.90
    done
}

@test "json: lines that are arrays stay whole, and an empty array is no messages" {
    put 0 --split json <<<$'[1,2]\n[3]'
    put 0 --split json <<<' [ ] '
    assert_messages .body '[1,2]' '[3]'
}

@test "json: a broken line of JSON Lines is suspended alone" {
    printf '%s\n' '{"n":' '{"n":2}' '{"n":3}' '2027 is no record' '{"n":5}' >in
    put 1 --split json in
    assert_stderr 'in: line 1: not JSON: the line ends inside a value'
    assert_stderr 'in: line 4: not JSON'
    assert_messages '[.body.n, .props.record, .props.records]' '[2,2,5]' '[3,3,5]' '[5,5,5]'
}

@test "json: structural damage publishes nothing" {
    while IFS='|' read -r text said; do
        printf '%b' "$text" >in
        assert_damaged in "$said" --split json
    done <<'END'
[{"a":1},\n{"a":2}|line 2: it is cut short
[1,\n2,|line 2: it is cut short
[1,2,]|line 1: not JSON
[1 2]|expected ',' or ']'
[1,2]\nx|line 2: there are stray bytes
{"a":1}\n{"a":2}\n{"a"|line 3: not JSON
{"a":1}\n{\n  "a": oops,\n  "b": [\n    1\n  ]\n}\n|line 3: not JSON
{"a":1}\n{"a":"\xe9"}\n|line 2: not UTF-8 text; --encoding
\xff\xfe{\0}\0|--encoding
END
}

@test "json: a damaged input from a pipe is kept whole" {
    { echo '[' && seq -f '%g,' 300000; } >in
    put 1 --split json < <(cat in)
    assert_no_messages
    refused_body | cmp - in
}

@test "--strict suspends the whole input for one bad record" {
    printf '%s\n' '{"n":1}' '{"n":0}' >in
    assert_damaged in 'in: line 2: --require' --split json --strict --require '.n > 0'
    put 1 --split lines --strict --require '.n > 0' < <(cat in)
    assert_no_messages
    refused_body | cmp - in
}

@test "a damaged file takes nothing from its neighbours" {
    echo '[1]' >a
    echo '[2,3' >b
    echo '[4]' >c
    put 1 --split json a b c
    assert_messages '[.body, .props.records]' '[1,1]' '[4,1]'
}

@test "auto: by extension, else whole" {
    printf 'n\tm\n1\t2\n' >a.TSV
    printf '{"n":3}\n{"n":4}\n' >b.ndjson
    printf '5\n6\n' >c.txt
    put 0 --split auto a.TSV b.ndjson c.txt
    assert_messages '[.body]' '[{"n":"1","m":"2"}]' '[{"n":3}]' '[{"n":4}]' '["5\n6\n"]'
}

@test "json: a record with CR line ends is still printed as one line" {
    put 0 --split json < <(printf '[{\r"a":1\r}]')
    put 0 < <(printf '{"a":2}\r\n')
    assert_equal "$(mbox-sub all --ack --body)" $'{"a":1}\n{"a":2}'
}
