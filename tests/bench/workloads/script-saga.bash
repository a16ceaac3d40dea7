# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Sagas as a shell script, which mbox-sub runs for each order.
. "$bench/saga.bash"
size=1000
peers=('saga dbos saga-exec 1000' 'saga restate saga-exec 1000')

prepare() {
    make_orders
    mbox-sub order --declare --retry 0
}

work() {
    measured mbox-put -q -t order --split lines orders
    measured mbox-sub order -j 16 -- scope-run fulfil -- "$bench/saga.sh" 2>log || true
}

verify() {
    verify_instances suspended
}
