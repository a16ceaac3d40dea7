#!/usr/bin/env bats
# Ports whose destination is a URL, and --rate.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/helper
load ../lib/delivery
load ../lib/servers
load ../lib/http

@test "XML that is not UTF-8 is posted as XML" {
    printf '<?xml version="1.0" encoding="ISO-8859-1"?><a>\xFC</a>' | mbox-put -q -t out
    send 0 out --to "$HTTP/in"
    assert_requests '.headers."content-type"' application/xml
}

@test "each body is posted with its type and a key of its own, over one connection" {
    put_lines out '{"total":19.90}' text '<a/>'
    printf '\0\1' | mbox-put -q -t out
    mbox-put -q -t out </dev/null
    send 0 out --to "$HTTP/in?a=1"
    assert_outcomes 1:ack 2:ack 3:ack 4:ack 5:ack
    assert_requests '"\(.method) \(.url) \(.headers."content-type") \(.body | @json)"' \
        'POST /in?a=1 application/json "{\"total\":19.90}"' \
        'POST /in?a=1 text/plain; charset=utf-8 "text"' 'POST /in?a=1 application/xml "<a/>"' \
        'POST /in?a=1 application/octet-stream "\u0000\u0001"' \
        'POST /in?a=1 text/plain; charset=utf-8 ""'
    run -0 jq -sc 'map(.connection), map(.headers."idempotency-key") | unique | length' \
        "$SERVERS/requests"
    assert_output $'1\n5'
}

@test "a long run of quick requests keeps its order, and makes each once" {
    put_count out 600
    send 0 out -q --to "$HTTP/in"
    assert_requests .body {1..600}
}

@test "each status means what the manual says, and no redirect is followed" {
    local status expected
    for status in 204:ack 301:nack 302:nack 307:nack 400:nack 404:nack 422:nack 500:nack \
        401:retry 403:retry 407:retry 408:retry 429:retry 502:retry 503:retry 504:retry; do
        mbox-send "p${status%:*}" -t out --to "$HTTP/status/${status%:*}?location=/elsewhere" \
            --retry "$([[ $status == 500:* || $status == *retry ]] && echo 0 || echo 5)" --declare
        expected+=" p$status"
    done
    put_lines out a
    send 1
    assert_equal "$(jq -r '"\(.port):\(.outcome)"' <<<"$output" | sort)" "$(xargs -n 1 <<<"$expected" | sort)"
    assert_stderr 'HTTP 422: no /status/422'
    assert_stderr 'HTTP 302: a redirect, which is never followed'
    assert_requests 'select(.url == "/elsewhere")'
}

@test "Retry-After holds the whole port, across runs" {
    put_lines out '{"answer":"/status/429?retry-after=3600"}' '{}'
    send 0 out --to "$HTTP/"
    assert_outcomes 1:retry
    SAGABOX_CLOCK=+59m send 0
    assert_outcomes
    SAGABOX_CLOCK=+61m send 0
    assert_outcomes 2:ack 1:retry
}

@test "F10: A2 waits for A1, B1 goes, and a repeat has the same key" {
    put_lines out '{"k":"A","n":1,"answer":"/once/500"}' '{"k":"A","n":2}' '{"k":"B","n":1}'
    send 0 out --to "$HTTP/{.k}{.n}" --order-by .k --wait --fast-forward
    assert_requests .url /A1 /B1 /A1 /A2
    assert_equal "$(jq '.headers."idempotency-key"' "$SERVERS/requests" | sort -u | wc -l)" 3
}

@test "F11: no answer is an unknown outcome, and with --once there is no second send" {
    put_lines out a
    send 1 out --to "$HTTP/hang" --timeout 300ms --once --wait --fast-forward
    assert_stuck '.reason | test("^in doubt: sent, but not answered")' true
    assert_requests .body a
}

@test "a request whose kept connection breaks is not sent again behind the port's back" {
    put_lines out a
    mbox-put -q -t out -p to=drop </dev/null
    send 1 out --to "$HTTP/{@to // \"fine\"}" --retry 0
    assert_outcomes 1:ack 2:nack
    assert_stuck '.reason | test("outcome unknown")' true
    assert_requests .url /fine /drop
}

@test "an outage in mid-backlog suspends nothing and loses nothing, even with --once" {
    put_count out 5
    send 0 out --to "$HTTP/" --once --retry 0 --rate 2/1h
    stop_server http
    SAGABOX_CLOCK=+2h send 0
    assert_outcomes 3:retry
    SAGABOX_CLOCK=+9h send 0
    assert_stuck .ref
    start_http
    SAGABOX_CLOCK=+11h send 0 --wait --fast-forward
    assert_equal "$(jq -r .body "$SERVERS/requests" | sort | xargs)" '1 2 3 4 5'
}

@test "a certificate that is not trusted, or is another host's, is refused" {
    put_lines out a
    send 0 out --to "$HTTPS/"
    assert_stderr 'certificate'
    export SSL_CERT_FILE=$SERVERS/certificate.pem
    send 0 out --to "${HTTPS/127.0.0.1/localhost}/" --declare
    SAGABOX_CLOCK=+1h send 0
    assert_stderr "name 'localhost'"
    assert_requests .body
    SAGABOX_CLOCK=+2h send 0 out --to "$HTTPS/"
    assert_requests .body a
}

@test "F6: a value in a URL is encoded, and cannot climb the path or choose the host" {
    put_lines out '{"a":"x/y?z#@ é","b":"1&c=../2"}' '{"a":"..","b":1}' '{"a":"x/../../y","b":1}' \
        '{"a":"","b":1}' '{"b":1}'
    send 1 out --to "$HTTP/in/{.a}/end?b={.b}"
    assert_outcomes 1:ack 2:nack 3:nack 4:nack 5:nack
    assert_requests .url '/in/x%2Fy%3Fz%23%40%20%C3%A9/end?b=1%26c%3D..%2F2'
    for url in 'http://{.host}/' "$HTTP{.path}" 'http://{@user}@127.0.0.1/' 'http://{env(.name)}/'; do
        send 64 other --to "$url" --declare
        assert_stderr 'a message cannot choose the host'
    done
    send 64 other --to ftp://127.0.0.1/ --declare
}

@test "message data cannot become header syntax" {
    put_lines out '{"a":"x: y"}' '{"a":"x\r\nX-Sly: 1"}' '{"a":""}'
    send 1 out --to "$HTTP/" --header 'X-A: {.a}' --header 'content-type: text/csv'
    assert_outcomes 1:ack 2:nack 3:ack
    assert_requests '.headers | [."x-a", ."content-type", ."x-sly"] | @json' \
        '["x: y","text/csv",null]' '["","text/csv",null]'
    for header in '{.name}: 1' X-A 'Host: {.a}' 'Content-Length: 1' $'A: 1\nB: 2'; do
        send 64 out --header "$header" --declare
    done
}

@test "secrets are read at delivery, and never stored or shown" {
    send 64 out --to "${HTTP/\/\////me:hunter2@}/" --declare
    assert_stderr 'write {env("NAME")} in its place'
    [[ $stderr != *hunter2* ]]
    put_lines out a
    send 1 out --to "$HTTP/status/404/{env(\"HOOK\")}" --header 'Authorization: Bearer {env("TOKEN")}'
    assert_stderr '{env("HOOK")}: is not set; nothing was charged'
    HOOK='hunter2/a b' TOKEN=hunter3 run -1 traced -o trace -f -s 999 -e trace=execve mbox-send
    assert_output --partial 'HTTP 404: no /status/404/***'
    assert_requests '.url, .headers.authorization' /status/404/hunter2/a%20b 'Bearer hunter3'

    : >"$SERVERS/requests"
    echo 'machine 127.0.0.1 login me password hunter4' >.netrc
    put_lines other a
    send 0 other --to "$HTTP/"
    assert_requests .headers.authorization "Basic $(printf me:hunter4 | base64)"
    run -1 grep hunter trace
    assert_box_lacks hunter
}

@test "--map and --envelopes shape what is posted" {
    put_lines out '{"a":1.50}'
    send 0 out --to "$HTTP/" --map '{b: .a}' --envelopes
    assert_requests '.body | test("\"id\":1,.*\"body\":{\"b\":1.50}")' true
}

@test "F9: a large body is streamed, in little memory" {
    skip_if_sanitized
    head -c 100M /dev/urandom >large
    mbox-put -q -t out large
    put_lines out small
    mbox-send out --to "$HTTP/" --declare
    capped mbox-send -q
    assert_requests '.body // .sha256' "$(sha256sum <large | cut -c -64)" small
}

@test "a server that does not answer delays no other port, and -j overlaps requests" {
    mbox-send slow --to "$HTTP/hang" --declare
    mbox-send quick --to "$HTTP/" --declare
    put_lines slow 1 2
    background mbox-send -f -j 2 >sent
    eventually has_lines "$SERVERS/requests" 2
    put_lines quick 3
    eventually has_lines sent 1
    stop_server http
    eventually has_lines sent 3
}

@test "ask gets the response, byte for byte" {
    cat >f.flow <<END
flow f
port echo $HTTP/echo
port out file:out/{@id}
receive m = f
ask reply = \$m to echo
send \$reply to out
END
    printf '{"total": 19.90}' >json
    printf '\377\0\1' >binary
    mbox-put -q -t f json binary
    scope-run -q f.flow
    mbox-send -q
    assert_equal "$(sha256sum out/* | cut -c -64 | sort)" "$(sha256sum json binary | cut -c -64 | sort)"
}

@test "--rate holds across runs that overlap or follow, and when the clock goes back" {
    put_count out 10
    mbox-send out --to file:out/ --rate 3/1h --declare
    mbox-send >a &
    mbox-send >b
    wait $!
    assert_equal "$(cat a b | wc -l)" 3
    SAGABOX_CLOCK=+59m send 0
    assert_outcomes
    SAGABOX_CLOCK=+3d send 0
    assert_outcomes 4:ack 5:ack 6:ack
    send 0
    assert_outcomes
    SAGABOX_CLOCK=+61m send 0
    assert_outcomes 7:ack 8:ack 9:ack
}

@test "any run sits out a short pause of its rate" {
    put_count out 5
    send 0 out --to 'exec:true' --rate 2/50ms
    assert_outcomes 1:ack 2:ack 3:ack 4:ack 5:ack
    for rate in 5 0/1s 5/0s x/s 5/; do
        send 64 out --rate "$rate"
    done
    send 0 out --rate 5/s
}

@test "with --once, a gateway that got no answer leaves the outcome unknown" {
    put_lines out '{"answer":"/once/502"}' '{"answer":"/once/504"}' '{"answer":"/once/503"}'
    send 1 out --to "$HTTP/{@id}" --once --wait --fast-forward
    assert_stuck '.reason | test("^in doubt: HTTP 50[24]")' true true
    assert_requests .url /1 /2 /3 /3
}

@test "a value that is too long for a URL or a header is a NACK, and is in no doubt" {
    printf '{"a":"%09000000d","b":1}\n{"a":1,"b":"%02000000d"}\n{"a":1,"b":1}\n' 0 0 |
        mbox-put -q -t out --split lines
    send 1 out --to "$HTTP/{.a}" --header 'X-B: {.b}'
    assert_outcomes 1:nack 2:nack 3:ack
    assert_stuck '.reason | test("^bad message: .*too long")' true true
}

@test "a URL with no host is refused, since its path would be taken for one" {
    put_lines out '{"host":"127.0.0.1"}'
    send 64 out --to "http:///{.host}:${HTTP##*:}/"
    assert_stderr 'it names no host'
    HOST='' send 1 out --to "http://{env(\"HOST\")}/{.host}:${HTTP##*:}/"
    assert_stderr 'it names no host'
    assert_requests .url
}

@test "a saga is not undone for a request that may have taken effect" {
    printf '%s\n' 'flow f' "port shop $HTTP/in --retry-for 1m" 'receive o = o' 'run true' \
        'undo touch undone-${$o.n}' 'send $o to shop acked' >f.flow
    local answer n=0
    for answer in status/303 status/302 late/504 late/502 'status/409?Retry-After=1' status/409 status/503 \
        status/500 status/599 status/501; do
        n=$((n + 1))
        printf '{"n":%d,"answer":"/%s"}' $n "$answer" | mbox-put -q -t o
        scope-run -q --wait --fast-forward f.flow </dev/null || true
        time_travel 1h
    done
    assert_equal "$(echo undone-*)" 'undone-10 undone-6 undone-7'
    assert_equal "$(grep -c 'status/303' "$SERVERS/requests")" 1
}

@test "with --once, a request that got a 500 is not sent again" {
    put_lines out a
    send 1 out --to "$HTTP/status/500" --once --retry 2 --wait --fast-forward
    assert_stuck '.reason | test("^in doubt: HTTP 500")' true
    assert_requests .body a
}

@test "a compressed response is decoded for the flow that waits for it" {
    printf '%s\n' 'flow f' "port bank $HTTP/gzip" 'receive o = o' 'ask r = $o to bank' 'publish seen $r.status' >f.flow
    echo '{"status":"declined"}' | mbox-put -t o | scope-run -q f.flow
    assert_equal "$(mbox-sub seen --ack --body)" declined
}
