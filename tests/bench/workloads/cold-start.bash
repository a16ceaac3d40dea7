# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# From an empty folder to the end of the first saga.
. "$bench/saga.bash"
size=1 unit=ms peer_figure='.cold_start_s * 1000'
peers=('saga restate latency 10' 'saga dbos latency 10')

prepare() {
    make_orders
    cp "$bench/process.flow" order.flow
}

work() {
    local start=$EPOCHREALTIME
    measured mbox-put -t order --split lines orders | measured scope-run order.flow
    milliseconds_since "$start" >figure
}

verify() {
    verify_instances completed
}
