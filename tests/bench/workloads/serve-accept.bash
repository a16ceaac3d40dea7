# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# POSTs on 64 connections, each durably accepted for a flow that is not running.
. "$bench/serving.bash"
size=200000
peers=('saga restate http-send 5')

prepare() {
    cp "$bench/answer.flow" order.flow
    scope-run --declare order.flow
}

work() {
    start_serving
    post_orders 64
    stop_serving
}

verify() {
    expect '202s, answers and others' "$(<responses)" "$n 0 0"
    expect_stored 64
}
