# shellcheck shell=bash disable=SC2016,SC2154
# For the workloads of mbox-serve, which wrk calls on loopback with a bearer token.

# start_serving: sets $url.
start_serving() {
    local from
    exec {from}< <(TOKEN=token measured env sh -c 'echo $$ >server; exec "$@"' sh \
        mbox-serve 127.0.0.1:0 -t order --token-env TOKEN)
    serving=$!
    read -r url <&"$from"
    exec {from}<&-
}

stop_serving() {
    kill -TERM "$(<server)"
    wait "$serving"
}

# post_orders CONNECTIONS [PREFER]: until $n have had a response. `responses` then counts their kinds.
post_orders() {
    wrk -t 1 -c "$1" -d 600 --timeout 600 -s "$bench/orders.lua" "$url/order" -- "$n" "${@:2}" >/dev/null
}

# Those that were on their way when the last response was counted are stored too.
expect_stored() {
    local stored
    stored=$(mbox-ls messages -t order --json | wc -l)
    expect "$stored stored, for $n responses" $((stored >= n && stored <= n + $1)) 1
}
