#!/usr/bin/env bats
# mbox-serve: what becomes of a POST.
# shellcheck disable=SC2016,SC2154

load ../lib/helper
load ../lib/serve

setup() {
    scratch_box
    mbox-sub order --declare
}

@test "a POST gets its news once it is stored, and only the given types are taken" {
    serve -t order --anyone -p shop=north
    post 202 /order '{"id":1}'
    assert_output '{"id":1,"type":"order"}'
    assert_equal "$(header Content-Type) $(header Location)" 'application/json '
    post 404 /invoice '{}'
    assert_problem 'nothing at this path'
    post 404 /order/ '{}'
    call 405 /order
    assert_equal "$(header Allow)" POST
    post 405 /order '{}' -X PUT
    post 405 /health '{}'
    assert_stored '{"id":1}'
    assert_equal "$(mbox-sub order --peek | jq -c .props)" '{"shop":"north","caller":"anyone"}'
    stop_serving
    assert_file log
}

@test "the stages apply, and what they refuse is a 400 that leaves nothing" {
    serve -t order --anyone --require '.total > 0' --promote id=.id --map '{sum: .total}'
    post 400 /order '{"id":1,"total":0}'
    assert_problem '--require .total > 0: not met'
    post 400 /order '{"id":1,'
    post 202 /order '{"id":2,"total":5}'
    post 400 /order "{\"total\":0,\"pad\":\"$(printf %40000s '')\"}"
    assert_stored '{"sum":5}'
    stop_serving
}

@test "Content-Type and Content-Encoding are obeyed" {
    serve -t order --anyone
    post 400 /order 'no json' -H 'Content-Type: application/json'
    post 400 /order '' -H 'Content-Type: application/ld+json; charset="UTF-8"'
    post 202 /order $'caf\xe9' -H 'Content-Type: text/plain; charset=ISO-8859-1'
    post 415 /order x -H 'Content-Type: text/plain; charset=no-such'
    post 415 /order x -H 'Content-Type: text/plain; charset="latin1//IGNORE"'
    post 415 /order x -H 'Content-Encoding: gzip'
    assert_equal "$(header Accept-Encoding)" identity
    stop_serving
    serve -t order --anyone --unpack
    printf packed | gzip >packed.gz
    post 202 /order @packed.gz -H 'Content-Encoding: gzip'
    assert_stored café packed
}

@test "a body that is split is stored whole or not at all, and has a line of news for each record" {
    serve -t order --anyone --split lines --through 'tr a-z A-Z' --require '. != "BAD"'
    post 400 /order $'a\nbad\nc\n'
    assert_problem 'line 2'
    post 202 /order $'a\nb\n' -H 'Idempotency-Key: k'
    assert_equal "$(header Content-Type) $(jq -sc 'map(.id)' body)" 'application/x-ndjson [1,2]'
    post 202 /order $'a\nb\n' -H 'Idempotency-Key: k'
    assert_equal "$(jq -sc 'map([.id, .duplicate])' body)" '[[1,true],[2,true]]'
    post 422 /order $'a\nb\nc\n' -H 'Idempotency-Key: k'
    post 422 /order $'a\n' -H 'Idempotency-Key: k'
    post 422 /order "$(seq 3000)" -H 'Idempotency-Key: k'
    post 422 /order $'a\nx\n' -H 'Idempotency-Key: k'
    assert_stored A B
    stop_serving
}

@test "a body with more records than one commit takes has all their news, and is stored once" {
    seq 5000 >many
    serve -t order --anyone --split lines
    post 202 /order @many -H 'Idempotency-Key: k'
    assert_equal "$(jq .id body)" "$(<many)"
    post 202 /order @many -H 'Idempotency-Key: k'
    assert_equal "$(jq 'select(.duplicate).id' body)" "$(<many)"
    assert_equal "$(mbox-sub order --peek --body)" "$(<many)"
    stop_serving
}

@test "a key that another body has refuses a body of any number of records" {
    seq 3000 | sed 's/.*/{"id":&}/' >many
    serve -t order --anyone --split json --key-from .id
    post 202 /order '{"id":2999,"first":true}'
    post 422 /order @many
    sed 's/2999/1,"again":true/' many >twice
    post 422 /order @twice
    stop_serving
    assert_stored '{"id":2999,"first":true}'
}

@test "a repeat of many records that a stage changes anew leaves nothing" {
    seq 3000 >many
    serve -t order --anyone --split lines --through 'sed "s/^3000$/$$/"'
    post 202 /order @many -H 'Idempotency-Key: k'
    post 422 /order @many -H 'Idempotency-Key: k'
    poison-check
}

@test "a body with too many keys for one commit is refused whole" {
    seq 5001 >many
    serve -t order --anyone --split lines
    post 413 /order @many -H 'Idempotency-Key: k'
    assert_output --partial "past the limit 'keys' of 5000"
    post 202 /order a
    assert_stored a
    post 202 /order @many
}

@test "a charset is obeyed along with --format and --unpack" {
    printf 'th\xe9' | gzip >packed.gz
    serve -t order --anyone --format json
    post 202 /order $'"caf\xe9"' -H 'Content-Type: application/json; charset=ISO-8859-1'
    stop_serving
    serve -t order --anyone --unpack
    post 202 /order @packed.gz -H 'Content-Encoding: gzip' -H 'Content-Type: text/csv; charset=latin1'
    printf plain | gzip >packed.gz
    post 202 /order @packed.gz -H 'Content-Type: application/gzip; charset=binary'
    assert_stored '"café"' thé plain
}

@test "a stage that cannot run is a 503, whose cause only the log has" {
    serve -t order --anyone --through 'echo private >&2; exit 75'
    post 503 /order a
    refute_output --partial private
    assert_equal "$(header Retry-After)" 5
    grep private log
    assert_stored
}

@test "a key makes a repeat a duplicate, and another body a 422 that leaves nothing" {
    serve -t order --anyone
    post 202 /order one -H 'Idempotency-Key: "a \"b\""'
    post 202 /order one -H 'Idempotency-Key: "a \"b\""'
    assert_equal "$(jq -c '[.id, .duplicate]' body)" '[1,true]'
    post 202 /order two -H 'Idempotency-Key: k'
    post 202 /order two -H 'Idempotency-Key: "k"'
    post 422 /order three -H 'Idempotency-Key: k'
    assert_problem 'another body'
    post 422 /order three -H 'Idempotency-Key: k'
    head -c 2000000 /dev/zero >large
    post 422 /order @large -H 'Idempotency-Key: k'
    for key in '""' '"open' '"a\b"' é "$(printf %0256d 0)"; do
        post 400 /order four -H "Idempotency-Key: $key"
    done
    post 400 /order four -H 'Idempotency-Key: x' -H 'Idempotency-Key: y'
    assert_stored one two
    mbox-ctl verify
    stop_serving
}

@test "callers' keys are their own, be they from the header or from the body" {
    A=first B=second serve -t order --token-env A --token-env B
    post 202 /order a -H 'Idempotency-Key: k' --oauth2-bearer first
    post 202 /order b -H 'Idempotency-Key: k' --oauth2-bearer second
    stop_serving
    A=first B=second serve -t order --token-env A --token-env B --key-from .id
    for token in first second first; do
        post 202 /order '{"id":7}' --oauth2-bearer $token
    done
    assert_equal "$(jq -c '[.id, .duplicate]' body)" '[3,true]'
    assert_stored a b '{"id":7}' '{"id":7}'
}

@test "requests that come together share a commit, in which each has its own outcome" {
    local sockets=() request key body code codes=
    serve -t order --anyone --require '. != "x"'
    call 200 /health
    kill -STOP "$server"
    for request in 1a 1a 1b 2x 3c 4d; do
        key=${request:0:1} body=${request:1}
        connect
        sockets+=("$socket")
        printf 'POST /order HTTP/1.1\r\nHost: h\r\nIdempotency-Key: %s\r\nContent-Length: 1\r\n\r\n%s' \
            "$key" "$body" >&"$socket"
    done
    kill -CONT "$server"
    for socket in "${sockets[@]}"; do
        read -r _ code _ <&"$socket"
        codes+="$code "
    done
    # Either body may be the first to have the key 1.
    case $codes in
    '202 202 422 400 202 202 ') body=a ;;
    '422 422 202 400 202 202 ') body=b ;;
    *) fail "$codes" ;;
    esac
    assert_equal "$(mbox-sub order --peek --body | sort | xargs)" "$body c d"
    assert_equal "$(mbox-ls messages --json | jq -s 'map(.time) | unique | length')" 1
    poison-check
}

@test "a large body is streamed, whether or not its length is stated" {
    head -c 40000000 /dev/urandom >large
    serve -t order --anyone --limit body=1G
    call 202 /order -X POST -T large
    call 202 /order -X POST -T - <large
    [[ -n ${SANITIZE:-} ]] || (($(awk '/^VmHWM/ { print $2 }' "/proc/$server/status") < 32768))
    mbox-ls body 1 | cmp - large
    mbox-ls body 2 | cmp - large
}

@test "a valid traceparent becomes a property, and a bad one is passed over" {
    local parent=00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
    serve -t order --anyone
    post 202 /order a -H "traceparent: $parent" -H 'tracestate: a=1' -H 'tracestate: b=2'
    post 202 /order b -H 'traceparent: 00-bad' -H 'tracestate: a=1'
    run mbox-sub order --peek
    assert_equal "$(jq -r '.props | "\(.traceparent) \(.tracestate)"' <<<"$output")" \
        "$parent a=1,b=2"$'\nnull null'
}

@test "/health and /metrics tell how it stands" {
    serve -t order --anyone
    post 202 /order a
    call 200 /health
    assert_output ok
    call 200 /health --head
    call 200 /metrics
    assert_output --partial 'sagabox_serve_responses_total{code="202"} 1'
    assert_output --partial "$(mbox-ls --metrics | grep '^sagabox.*"order".*"ready"')"
    stop_serving
}
