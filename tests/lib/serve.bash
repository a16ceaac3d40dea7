# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154
# Starting mbox-serve on a free port of loopback, and calling it.

export no_proxy='*'

# The start of a raw request.
POST='POST /order HTTP/1.1\r\nHost: h\r\n'

# serve OPTION...: sets $server to its process, and $url. Its stderr goes to the file `log`.
serve() {
    serve_at 127.0.0.1:0 "$@"
}

serve_at() {
    : >address
    background mbox-serve "$@" >address 2>>log
    server=$!
    eventually has_lines address 1
    url=$(<address)
}

# stop_serving: it must end well, which under the sanitizers also says that nothing has leaked.
stop_serving() {
    kill -TERM "$server"
    wait "$server"
}

# call STATUS PATH CURL-OPTION...: leaves the body in $output, and the headers in the file `head`.
call() {
    local code
    : >body
    code=$(curl -sS -m 60 -D head -o body -w '%{http_code}' "${@:3}" "$url$2") || true
    output=$(<body)
    [[ $code == "$1" ]] || fail "$2: status $code, not $1: $output"
}

# post STATUS PATH BODY CURL-OPTION...
post() {
    call "$1" "$2" --data-binary "$3" "${@:4}"
}

# header NAME: of the last response.
header() {
    sed -n "s/\r\$//; s/^$1: //Ip" head
}

# assert_problem DETAIL: the last response is a problem whose detail has this text.
assert_problem() {
    assert_equal "$(header Content-Type)" application/problem+json
    assert_equal "$(jq .status <<<"$output")" "$(grep ^HTTP/ head | tail -n 1 | cut -d ' ' -f 2)"
    [[ $(jq -r .detail <<<"$output") == *"$1"* ]] || fail "the detail lacks '$1': $output"
}

# assert_stored BODY...: the box has exactly these of the type order, and nothing for an operator.
assert_stored() {
    assert_equal "$(mbox-sub order --peek --body)" "$(printf '%s\n' "$@")"
    assert_equal "$(mbox-ls messages --json | wc -l)" "$#"
    poison-check
}

# metric_is NAME VALUE, of a server that admits anyone.
metric_is() {
    [[ $(curl -sS "$url/metrics" | grep "^sagabox_serve_$1 ") == *" $2" ]]
}

# connect: sets $socket to a descriptor that is connected to the server.
connect() {
    exec {socket}<>"/dev/tcp/127.0.0.1/${url##*:}"
}

# assert_raw STATUS TEXT: sends what printf makes of the text, on a connection of its own.
assert_raw() {
    local code
    connect
    # The shell would write line by line, and the server may have closed before the last.
    env printf %b "$2" >&"$socket"
    read -r -t 60 _ code _ <&"$socket"
    exec {socket}>&-
    assert_regex "$code" "^($1)\$"
}

# certificate NAME SUBJECT OPENSSL-OPTION...: makes NAME.pem and NAME.key.
certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "$2" \
        -keyout "$1.key" -out "$1.pem" "${@:3}" 2>/dev/null
}
