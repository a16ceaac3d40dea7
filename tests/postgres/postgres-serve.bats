#!/usr/bin/env bats
# mbox-serve, when its box's server goes away.
# shellcheck disable=SC2016,SC2154

load ../lib/postgres
load ../lib/serve

@test "callers get a 503 while the server is down, and one who waits still gets its answer" {
    start_postgres
    own_box
    printf 'flow quote\nreceive request = quote\nreturn $request\n' >quote.flow
    scope-run --declare quote.flow
    serve -t quote --anyone
    background curl -sS -H 'Prefer: wait=100' -d first "$url/quote" >answer
    local caller=$!
    eventually metric_is waiting 1
    stop_postgres
    eventually grep reconnecting log
    post 503 /quote second
    call 503 /health
    start_postgres
    eventually call 200 /health
    scope-run -q
    wait "$caller"
    assert_file answer first
    post 202 /quote third
    assert_equal "$(mbox-ls messages -t quote --json | wc -l)" 2
    stop_serving
}
