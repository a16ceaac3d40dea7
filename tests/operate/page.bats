#!/usr/bin/env bats
# mbox-ls --html.
# shellcheck disable=SC2016 # a $ in a flow is the flow's own

load ../lib/flow

# page [OPTION]...: writes the page to box.html, and gives its text with single spaces as $output.
page() {
    mbox-ls --html "$@" >box.html
    run sed '1,/<\/style>/d; s/<[^>]*>/ /g; s/  */ /g; s/^ //; s/ $//' box.html
}

# put TYPE FIRST LAST: messages with these as .id.
put() {
    seq "$2" "$3" | sed 's/.*/{"id":&}/' | mbox-put -q -t "$1" --split lines --format json
}

@test "the page of an empty box says how to begin, and fetches nothing" {
    page
    assert_line --partial 'There is nothing to show yet.'
    assert_line 'No flow is deployed.'
    grep -q "default-src 'none'" box.html
    run -1 grep -E '<script|src=|href="[^#]|url\(' box.html
    run -64 mbox-ls --html flows
    run -64 mbox-ls --html --json
}

@test "queues, arrivals and ages are counted by their times" {
    SAGABOX_CLOCK=-40d mbox-sub billing --declare -t invoice
    SAGABOX_CLOCK=-40d put invoice 1 1
    SAGABOX_CLOCK=-3d put invoice 1 20
    SAGABOX_CLOCK=-2h put invoice 1 300
    SAGABOX_CLOCK=-20m put invoice 1 4000
    mbox-ctl -q pause billing
    page
    assert_line --regexp '^billing subscription paused 4,321 0 0 0 '
    assert_line 'invoice 4,000 4,300 4,320'
    assert_line '10 to 60 min 4,000'
    assert_line '1 to 6 h 300'
    assert_line '1 to 7 days 20'
    assert_line 'over 7 days 1'
    assert_line --partial 'mbox-ctl unpause billing'
}

@test "instances are counted at their steps, by version, and keep their paths when migrated" {
    local text=$'if $m.id <= 3\nrun note a\nelse\ndelay 1d\nend'
    touch fail-a
    flow <<<"$text"
    scope-run --declare f.flow
    put f 1 1203
    run -1 scope-run -q f
    flow <<<$'set new = 1\n'"$text"
    scope-run --declare f.flow
    put f 4 5
    scope-run -q f
    page
    assert_line 'Version 1: 1,203 live instances'
    assert_line '4 run note 3 stuck'
    assert_line '6 delay 1d 1,200 waiting'
    assert_line 'Version 2, the newest: 2 live instances'
    assert_line '7 delay 1d 2 waiting'

    mbox-ctl -q migrate f
    page
    assert_line '5 run note 3 stuck'
    assert_line '7 delay 1d 1,202 waiting'
    run -0 scope-run --draw f/9
    assert_line --partial 'label="set new = 1", color=gray75'
    assert_line --regexp 'n9 -> n14 .*penwidth'
}

@test "the command that the page gives for a cause mends all that have it" {
    mbox-sub mail --declare -t mail --retry 0
    put mail 1 12
    run -1 mbox-sub mail -- false
    SAGABOX_CLOCK=-1h put stray 1 3000
    page -b "$SAGABOX"
    assert_line --partial '3,012 things need a person.'
    assert_line --partial '3,000 messages are held in sagabox.unrouted'
    assert_line --partial '12 deliveries are suspended in mail'
    grep -o 'poison-check -b [^<]* --discard [^<]*' box.html >commands
    SAGABOX=nowhere bash -e commands
    page
    assert_line 'Nothing needs a person.'
}

@test "users' text stays text, and what may be secret stays out" {
    script leak <<<'echo "bad password swordfish" >&2; exit 1'
    flow <<'END'
port out https://example.invalid/hook?key=swordfish
set key = "swordfish"
if $m.key == "a\"swordfish" or $m.key == 'swordfish' or 1 < 2
    run leak --password swordfish
end
END
    scope-run --declare f.flow
    mbox-put -q -t f -p owner=swordfish <<<'{"key":"swordfish"}'
    run -1 scope-run -q f
    run scope-run -q job -- sh -c 'exit 75' swordfish
    flow g <<<'suspend "<img src=x onerror=alert>&amp;"'
    scope-run --declare g.flow
    mbox-put -q -t g <<<'{}'
    run -1 scope-run -q g
    page
    assert_line '5 if $m.key == &#34;…&#34; or $m.key == &#34;…&#34; or 1 &#60; 2'
    assert_line --partial '1 script is interrupted in'
    assert_line --partial '&#60;img src=x onerror=alert&#62;&#38;amp;'
    run -1 grep -E 'swordfish|<img' box.html
}

@test "a long flow is cut, but for the steps at which instances stand" {
    { yes 'set a = 1' | head -n 1000; echo 'delay 1d'; } | flow
    scope-run --declare f.flow
    put f 1 1
    scope-run -q f
    page
    assert_line '1003 delay 1d 1 waiting'
    assert_line '802 more steps are left out.'
}
