#!/usr/bin/env bats
# mbox-trace.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

saga() {
    flow order 'port out file:out/' <<'END'
scope fulfil long-running
    run true
    undo true
    scope note atomic
        log $m.text
        throw broken
    end
catch
    compensate
    send $m to out acked
end
END
    put order "$1"
    scope-run -q
}

@test "a trace goes from the file and line, through what was published, to the destination" {
    printf 'id\n4470\n4471\n' >orders.csv
    mbox-send out -t invoice --to file:out/ --declare
    mbox-sub order --declare
    mbox-put -q -t order --split csv orders.csv
    mbox-sub order -q --retry-delay 0 --wait --publish invoice -- sh -c 'test $SAGABOX_ATTEMPT = 2 && cat'
    mbox-send -q
    assert_equal "$(events 2 '.ref + " " + .event' | paste -sd,)" \
        '2 received,2@order failed,2@order delivered,4 published,4@out delivered'
    run -0 mbox-trace --where '.id == 4471'
    assert_line --index 1 --partial 'order from orders.csv, line 3 (record 2 of 2)'
    assert_line --index 5 --partial "file:$PWD/out/"
    assert_equal "${#lines[@]}" 6
}

@test "it ends with where whatever is unsettled stands" {
    mbox-sub audit -t order --declare
    mbox-sub order --declare
    put order a
    mbox-sub order --retry-delay 1h -- false
    run -0 events 1 'select(.event == "now") | .ref + " " + .detail'
    assert_line '1@audit ready; it continues when mbox-sub next runs'
    assert_line --regexp '^1@order retrying: exit status 1; next try in (60m|1h)$'
    assert_equal "$(events 1@audit .ref | xargs)" '1 1@audit'
}

@test "an instance's trace keeps rolled-back work, and numbers its points" {
    saga '{"text":"hello"}'
    run -0 events order/1 .event
    for event in started step log rollback caught undone sent delivered completed; do
        assert_line "$event"
    done
    assert_equal "$(events order/1 'select(.event == "log") | [.scope, .point, .detail] | tojson')" \
        '["note",null,"hello"]'
    run -0 events order/1 '.point // empty'
    assert_equal "$(uniq <<<"$output" | xargs)" '1 2 3'
    assert_equal "$(events order/1 'select(.event == "undone") | .scope')" true
    assert_equal "$(events 1 'select(.ref == "2@out") | .event')" delivered
}

@test "a reply and the instance that took it name each other" {
    flow order <<<'receive r = paid by .id = $m.id'
    put order '{"id":1}'
    put paid '{"id":1}'
    scope-run
    assert_equal "$(events order/1 'select(.ref == "order/1" and .event == "received").message')" 2
    run -0 mbox-trace 2
    assert_output --partial '(order/1)'
}

@test "the page is self-contained, and a message's text stays text" {
    saga '{"text":"<script>alert(1)</script><img src=x>\" onmouseover=\"x"}'
    run -0 mbox-trace --html order/1
    assert_line --index 0 '<!DOCTYPE html>'
    assert_output --partial '&#60;script&#62;alert(1)'
    assert_output --partial 'rolled back'
    refute_output --regexp '<script|<img|<link|" onmouseover|href="[^#]|url\('
}

@test "REFs come from another tool's output" {
    mbox-put -t order <<<a >news
    assert_equal "$(mbox-trace --json - <news | jq -r .event | xargs)" 'received now'
}

@test "what is not there is an error, and no box is made" {
    run -66 mbox-trace 1
    run -66 mbox-trace --where true
    [[ ! -e $SAGABOX ]]
    run -64 mbox-trace
    run -64 mbox-trace 1 --where true
    run -64 mbox-trace --json --html 1
    run -65 mbox-trace --where '('
    mbox-sub audit --declare
    put order a
    run -66 --separate-stderr mbox-trace 1@audit
    assert_stderr '1@audit: no such delivery'
}

@test "a browser shows the page's timeline, and finds no markup in a message's text" {
    command -v chromium >/dev/null || skip "no chromium"
    local unsandboxed=()
    ((EUID != 0)) || unsandboxed=(--no-sandbox)
    saga '{"text":"<b>bold</b>"}'
    mbox-trace --html order/1 >page.html
    HOME=$PWD run --separate-stderr chromium --headless --disable-gpu --disable-quic \
        --no-first-run --disable-background-networking --disable-component-update --disable-sync \
        "${unsandboxed[@]}" --user-data-dir=profile --dump-dom "file://$PWD/page.html"
    # shellcheck disable=SC2154
    [[ $stderr != *'sandbox'* || $status == 0 ]] || skip "chromium has no usable sandbox here"
    assert_success
    assert_output --partial '<td>&lt;b&gt;bold&lt;/b&gt;'
    assert_output --regexp '<span class="scope">note</span><div class="lane">'
}

@test "the page begins with what is unsettled" {
    poison order a
    run -0 mbox-trace --html 1
    assert_line --partial '<p>1@order is suspended: exit status 3'
}
