# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# The peak resident memory of mbox-serve, once all of its callers have waited and been answered.
. "$bench/serving.bash"
size=1000 unit=MiB

prepare() {
    cp "$bench/answer.flow" order.flow
    cp "$bench/worker.mjs" .
    scope-run --declare order.flow
}

work() {
    start_serving
    (ulimit -Sn $((n + 100)) && post_orders "$n" wait=300) &
    local calling=$!
    until curl --noproxy '*' -sSf --oauth2-bearer token "$url/metrics" >metrics &&
        grep -qx "sagabox_serve_waiting $n" metrics; do
        kill -0 "$calling"
        sleep 0.05
    done
    scope-run -q order 2>log
    wait "$calling"
    awk '/^VmHWM:/ { print $2 / 1024 }' "/proc/$(<server)/status" >figure
    stop_serving
}

verify() {
    expect '202s, answers and others' "$(<responses)" "0 $n 0"
}
