#!/usr/bin/env bats
# mbox-serve: its limits, its sockets, and how it stops.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/helper
load ../lib/serve

setup() {
    scratch_box
    mbox-sub order --declare
}

@test "a body past the limit is a 413, before it is sent if its length is stated" {
    serve -t order --anyone
    assert_raw 413 "${POST}Content-Length: 16777217\r\n\r\n"
    stop_serving
    serve -t order --anyone --limit body=10 --limit depth=2
    post 202 /order 0123456789
    post 413 /order 0123456789a
    assert_problem 'at most 10 bytes'
    post 413 /order 0123456789a -H 'Transfer-Encoding: chunked'
    assert_raw 413 "${POST}Content-Length: 11\r\nExpect: 100-continue\r\n\r\n"
    post 413 /order '[[[1]]]'
    # A body with no end is cut off.
    run curl -sS -m 60 -X POST -T - "$url/order" </dev/zero
    assert_regex "$status" '^(52|55|56)$'
    assert_stored 0123456789
    stop_serving
}

@test "a head that is too long, or leaves the end of its body in doubt, is refused" {
    serve -t order --anyone
    post 202 /order a -H "Cookie: $(printf %07900d 0)"
    post 431 /order x -H "Cookie: $(printf %08200d 0)"
    assert_problem 'at most 8192 bytes'
    post 431 /order x -H "X-Long: $(printf %030000d 0)"
    assert_raw 400 "${POST}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
    assert_raw 400 "${POST}Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx"
    assert_raw 400 "${POST}Content-Length: -1\r\n\r\n"
    assert_raw 501 "${POST}Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"
    assert_stored a
    stop_serving
}

@test "a caller who hangs up in the middle of a body leaves nothing" {
    serve -t order --anyone
    connect
    printf %b "${POST}Content-Length: 50000\r\n\r\n$(printf %040000d 0)" >&"$socket"
    eventually metric_is connections 2
    exec {socket}>&-
    eventually metric_is connections 1
    assert_stored
    stop_serving
}

@test "a connection past the limit gets a 503 at once" {
    local code
    serve -t order --anyone --connections 1
    connect
    local first=$socket
    connect
    read -r -t 60 _ code _ <&"$socket"
    assert_equal "$code" 503
    exec {first}>&-
    eventually call 200 /health
}

@test "a connection that is silent, or only trickles, is closed" {
    serve -t order --anyone --idle 1s
    connect
    local silent=$socket
    connect
    printf %b "${POST}X-Slow: " >&"$socket"
    run timeout 60 bash -c 'while printf x; do sleep 0.1; done >&"$0"' "$socket"
    ((status != 124))
    run -0 timeout 60 cat <&"$silent"
    assert_output ''
}

@test "a full disk is a 503, for /health too" {
    skip_if_postgres
    serve -t order --anyone --limit reserve=1000T
    post 503 /order a
    assert_problem 'nothing was stored'
    assert_equal "$(header Retry-After)" 5
    assert_raw 503 "${POST}Content-Length: 100000\r\n\r\n"
    call 503 /health
    assert_equal "$(grep -c 'short of disk space' log)" 1
    assert_stored
    stop_serving
}

@test "a Unix socket is taken over from a server that was killed, but from nothing else" {
    serve_at unix:socket -t order --anyone
    assert_equal "$url" unix:socket
    run -74 mbox-serve unix:socket -t order --anyone
    assert_output --partial 'in use'
    kill -KILL "$server"
    wait "$server" || true
    serve_at unix:socket -t order --anyone
    url=http://h post 202 /order a --unix-socket socket
    stop_serving
    assert [ ! -e socket ]
    echo mine >socket
    run -74 mbox-serve unix:socket -t order --anyone
    assert_file socket mine
    assert_stored a
}

@test "a socket that a service manager passes is served, and stays" {
    background perl -MSocket -MPOSIX -e '
        $^F = 100;
        socket(my $socket, AF_UNIX, SOCK_STREAM, 0) or die $!;
        bind($socket, pack_sockaddr_un("socket")) && listen($socket, 8) or die $!;
        dup2(fileno($socket), 3);
        @ENV{"LISTEN_PID", "LISTEN_FDS"} = ($$, 1);
        exec @ARGV' mbox-serve -t order --anyone --through 'cat; printf %s "${LISTEN_FDS-}"' >address
    server=$!
    eventually has_lines address 1
    url=http://h post 202 /order a --unix-socket socket
    stop_serving
    assert [ -S socket ]
    assert_stored a
}

@test "on SIGTERM it takes no new caller, and serves those who have connected" {
    serve_at 127.0.0.1:0 -t order --anyone
    connect
    printf %b "${POST}Expect: 100-continue\r\nContent-Length: 4\r\n\r\n" >&"$socket"
    read -r _ <&"$socket"
    local begun=$socket
    connect
    kill -TERM "$server"
    eventually is_not_listening
    printf late >&"$begun"
    run -0 cat <&"$begun"
    assert_output --partial '202 Accepted'
    assert_output --partial 'Connection: close'
    printf %b "${POST}Content-Length: 5\r\n\r\nlater" >&"$socket"
    run -0 cat <&"$socket"
    assert_output --partial '202 Accepted'
    wait "$server"
    assert_stored late later
}

is_not_listening() {
    [[ -z $(ss -Hltn "src ${url#http://}") ]]
}
