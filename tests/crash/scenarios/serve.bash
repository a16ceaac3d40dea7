# shellcheck shell=bash
# A POST that got a 2xx is in the box, and one that is sent again with its key is there once.

prepare() {
    mbox-sub order --declare
}

# serving COMMAND...: runs it with $url, where mbox-serve listens until the command has ended.
serving() {
    local url from server status
    exec {from}< <(exec mbox-serve 127.0.0.1:0 -t order --anyone)
    server=$!
    read -r url <&"$from" && "$@"
    status=$?
    kill -TERM "$server" 2>/dev/null
    wait "$server"
    return "$status"
}

# request PATH CURL-OPTION...
request() {
    curl --noproxy '*' -sSf -m 60 "${@:2}" "$url$1"
}

act() {
    serving until_acknowledged request /order -H 'Idempotency-Key: 1' -d one
}

check() {
    pending order one
}
