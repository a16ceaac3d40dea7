#!/usr/bin/env bats
# mbox-serve: unusual requests, which libmicrohttpd does not handle well by itself.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/helper
load ../lib/serve

setup() {
    scratch_box
    mbox-sub order --declare
}

# send_and_shut TEXT: closes its sending side after the request, as nc -N does. Prints the response.
send_and_shut() {
    printf %b "$1" | timeout 60 perl -MIO::Socket::INET -e '
        my $socket = IO::Socket::INET->new(shift) or die $!;
        local $/;
        print $socket <STDIN>;
        shutdown($socket, 1);
        print <$socket>' "${url#http://}"
}

# assert_at_rest: the server uses less than a quarter of the next second.
assert_at_rest() {
    local before
    before=$(awk '{print $14 + $15}' "/proc/$server/stat")
    sleep 1
    assert [ $(($(awk '{print $14 + $15}' "/proc/$server/stat") - before)) -lt 25 ]
}

@test "a caller who closes its sending side after the request still gets the response" {
    serve -t order --anyone --through cat
    # libmicrohttpd treats its oldest connection differently, so another one is opened first.
    connect
    run -0 send_and_shut "${POST}Content-Length: 1\r\n\r\na"
    assert_output --partial '202 Accepted'
    run -0 send_and_shut "${POST}Prefer: wait=60\r\nContent-Length: 1\r\n\r\nb"
    assert_output --partial 'Location: /answers/'
    assert_stored a b
    exec {socket}>&-
    stop_serving
}

@test "a header that would be misread is refused" {
    serve -t order --anyone
    assert_raw 400 "${POST}Content-Length : 1\r\n\r\nx"
    assert_raw 400 "${POST}Transfer-Encoding\t: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
    assert_raw 400 "${POST}Content-Length: 1\r\nIdempotency-Key: a\r\n b\r\n\r\nx"
    assert_raw 400 "${POST}Content-Lengt: 1\r\n h\r\n\r\nx"
    assert_stored
    stop_serving
}

@test "a space after the word chunked does not leave the caller waiting" {
    local code
    serve -t order --anyone
    connect
    env printf %b "${POST}Transfer-Encoding: chunked \r\n\r\n1\r\nx\r\n0\r\n\r\n" >&"$socket"
    read -r -t 20 _ code _ <&"$socket"
    assert_regex "$code" '^(202|400)$'
}

@test "a path does not end at %00" {
    serve -t order --anyone
    post 404 /order%00.txt x
    post 202 /%6Frder a
    assert_stored a
    stop_serving
}

@test "a request is not stored if its many headers leave no room for the response" {
    local count headers='' accepted=0
    serve -t order --anyone
    for count in {1..260}; do
        headers+="X-Header-$count: abcdefghi"$'\n'
        ((count > 180)) || continue
        [[ $(curl -s -m 60 -o body -w '%{http_code}' -H @- -d x "$url/order" <<<"$headers") != 202 ]] ||
            accepted=$((accepted + 1))
    done
    assert [ "$accepted" -gt 0 ]
    assert_equal "$(mbox-ls messages --json | wc -l)" "$accepted"
    stop_serving
}

@test "a connection that is stuck does not keep the processor busy" {
    serve -t order --anyone
    connect
    env printf %b "${POST}Transfer-Encoding: chunked\r\n\r\n1;$(printf %030000d 0)" >&"$socket" ||
        true # libmicrohttpd 1.0 closes the connection before all of that is sent.
    assert_at_rest
    post 202 /order a

    certificate server /CN=localhost -addext subjectAltName=IP:127.0.0.1
    serve -t order --anyone --tls-cert server.pem --tls-key server.key
    connect
    printf '\026\003\001' >&"$socket"
    assert_at_rest
    post 202 /order b --cacert server.pem
}
