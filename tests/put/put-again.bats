#!/usr/bin/env bats
# What mbox-put refuses can be read again, with the options that it came with.

load ../lib/helper
load ../lib/intake

@test "a corrected CSV row takes its place, with its file's options" {
    printf 'Title\n\nid;sum\n1;1,5\n2\n3;3,5\n' >a.csv
    put 1 -t order -p site=x --split csv --decimal-comma a.csv
    printf 'id;sum\n2;2,5\n' >fixed
    poison-check --all --replace fixed
    assert_messages '[.type, .body.sum, .props.site, .props.file, .props.record, .props.records]' \
        '["order","1.5","x","a.csv",1,3]' '["order","3.5","x","a.csv",3,3]' \
        '["order","2.5","x","a.csv",2,3]'
    assert_messages .props.input 1 1 1
    assert_none_refused
}

@test "a record that is still bad stays suspended" {
    put 1 --split json --require '.n > 0' <<<'{"n":0}'
    run -1 poison-check --all --resume
    assert_output --partial 'not met'
    assert_no_messages
    assert_equal "$(refused_body)" '{"n":0}'
}

@test "a corrected element that is an array stays one message" {
    put 1 --split json --require 'length(.) == 2' <<<'[[1]]'
    poison-check --all --replace <(echo '[1,2]')
    assert_messages .body '[1,2]'
}

@test "a damaged archive is replaced by a sound one" {
    seq 2 >a
    zip -q whole.zip a
    head -c 60 whole.zip >cut.zip
    put 1 --unpack --split lines cut.zip
    poison-check --all --replace whole.zip
    assert_messages '[.body, .props.archive]' '["1","cut.zip"]' '["2","cut.zip"]'
}

@test "a resumed --through runs where it ran at first" {
    mkdir site
    (cd site && put 1 --through 'cat key -' <<<body)
    echo key >site/key
    poison-check --all --resume
    assert_messages '[.body]' '["key\nbody\n"]'
}
