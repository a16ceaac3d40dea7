# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# POSTs on 64 connections, each of which runs the saga of worker-saga and gets its result.
. "$bench/serving.bash"
size=50000
peers=('saga restate http-call 5')

prepare() {
    cp "$bench/answer.flow" order.flow
    cp "$bench/worker.mjs" .
    scope-run --declare order.flow
}

work() {
    measured sh -c 'echo $$ >runner; exec scope-run -q -f' 2>log &
    local running=$!
    start_serving
    post_orders 64 wait=60
    stop_serving
    kill -TERM "$(<runner)"
    wait "$running"
}

verify() {
    expect '202s, answers and others' "$(<responses)" "0 $n 0"
    expect_stored 64
    mv runner-peak peak.sh
}
