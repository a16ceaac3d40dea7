#!/usr/bin/env bats
# poison-check groups findings by their real cause, and acts on one cause at a time.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

# fail_with TEXT...: suspends a delivery for each, whose command printed it, with \n expanded.
fail_with() {
    mbox-sub job --declare --retry 0
    put job "$@"
    run -1 mbox-sub job -- sh -c 'printf "%b\n" "$(cat)" >&2; exit 1'
}

causes() {
    findings '"\(.count) \(.reason)"' --by-cause "$@" | sed 's/exit status 1: //'
}

@test "ids, dates, paths and amounts are masked" {
    fail_with 'order 7 of 2027-01-02T10:11:12Z: -$1,204.50 is too much' \
        'order A-881 of Sat, 02 Jan 2027 10:11:12: 3.10 is too much' \
        'no cus_NffrFeUfNVHibX in /srv/a/b.csv for jo@example.com: [1, 2, 3]' \
        'no 3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b in in/c.csv for al@example.org: [4]' \
        "can't bill 'O'Brien'" "can't bill \"Acme Ltd\"" \
        'Error: 250 is over the limit' 'Error: 251 is over the limit'
    assert_equal "$(causes)" "2 order * of *: * is too much
2 no * in * for *: [*]
2 can't bill *
2 Error: * is over the limit"
}

@test "status codes and the names of keys tell causes apart" {
    fail_with 'curl: (22) The requested URL returned error: '{404,503,503} \
        "Traceback (most recent call last):\\n  File \"x.py\", line 3\\nKeyError: '"{vat,id}"'" \
        'curl: (28) Operation timed out after '{5001,5013}' milliseconds'
    assert_equal "$(causes)" "1 curl: (22) The requested URL returned error: 404
2 curl: (22) The requested URL returned error: 503
1 KeyError: 'vat'
1 KeyError: 'id'
2 curl: (28) Operation timed out after * milliseconds"
}

@test "what Node.js and psql print after an error is passed over" {
    local stack='\n    at f (/a.js:1:2) {\n  errno: -2\n}\n\nNode.js v20.1.0'
    fail_with "Error: connect ECONNREFUSED 127.0.0."{1,2}":80$stack" "TypeError: f is no function$stack" \
        'ERROR:  violates unique constraint "orders_pkey"\nDETAIL:  Key (name)=('{Al,Jo}') exists.' \
        'ERROR:  relation "stock" does not exist\nLINE 1: select * from stock\n       ^' '  indented'
    assert_equal "$(causes)" '2 Error: connect ECONNREFUSED *
1 TypeError: f is no function
2 ERROR:  violates unique constraint "orders_pkey"
1 ERROR:  relation "stock" does not exist
1   indented'
}

@test "instances are grouped by their step, however long the error is" {
    printf '%s\n' '#!/bin/sh' 'echo "order $1 $(seq -f "is %g bad" 60 | xargs)" >&2; exit 1' >step1
    chmod +x step1
    cp step1 step2
    flow f <<<$'if $m.n < 500\nrun ./step1 $m.n\nelse\nrun ./step2 $m.n\nend'
    put f '{"n":'{1,22,333,4444,55555}'}'
    run -1 scope-run -j 1
    assert_equal "$(causes | cut -c 1-30)" $'3 failed: step1: order * is * \n2 failed: step2: order * is * '
}

@test "an action takes a cause by its name, and --max tries a few first" {
    fail_with 'order '{1..12}': no space left' 'order '{13..14}': no such customer'
    local cause
    cause=$(findings .cause 1)
    run -1 poison-check
    assert_line "  cause $cause: order *: no space left"
    assert_line "  once the cause is fixed: poison-check --resume --cause $cause"
    run -0 poison-check --resume --cause "$cause" --max 3 --json
    assert_equal "$(jq -r .ref <<<"$output" | xargs)" '1@job 2@job 3@job'
    assert_equal "$(causes --cause "$cause")" '9 order *: no space left'
    poison-check -q --resume --cause "$cause"
    assert_equal "$(findings .ref | xargs)" '13@job 14@job'
    run -64 poison-check --max 3
    run -64 poison-check --resume --cause 'no space'
}

@test "--max cuts a run of messages, and counts only what the action suits" {
    put stray {1..9}
    fail_with a b
    poison-check -q --skip --all --grace 0 --max 1
    poison-check -q --discard --all --grace 0 --max 4
    assert_equal "$(findings .ref --grace 0 | cut -d @ -f 1 | xargs)" '5 6 7 8 9 11'
    poison-check -q --discard --max 2 5 6 7
    assert_equal "$(findings .ref --grace 0 | cut -d @ -f 1 | xargs)" '7 8 9 11'
}

@test "--new --by-cause tells of a cause once, and again if it comes back" {
    fail_with 'disk 1 is full' 'disk 2 is full'
    assert_equal "$(causes --new)" '2 disk * is full'
    fail_with 'disk 3 is full'
    run -0 poison-check --new --by-cause
    assert_output ''
    fail_with 'disk 4 is full' 'no route'
    assert_equal "$(causes --new)" '1 no route'
    poison-check -q --discard --all
    fail_with 'disk 5 is full'
    assert_equal "$(causes --new)" '1 disk * is full'
}

@test "an action on a cause that no finding has says that it did nothing" {
    mbox-sub orders --declare
    run -0 poison-check --resume --cause 0badc0de
    assert_output 'poison-check: nothing was changed: no finding with the cause 0badc0de suits this action'
}

@test "a backlog behind a rate says so" {
    mbox-sub orders --declare --rate 1/9d
    seq 2 | mbox-put -q -t orders --split lines
    mbox-sub orders -- true
    SAGABOX_CLOCK=+2d run -1 poison-check
    assert_line --index 0 --partial 'due for over 1d; it has a --rate'
}
