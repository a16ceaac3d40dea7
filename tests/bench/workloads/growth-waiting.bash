# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A box with many instances that wait.
. "$bench/growth.bash"
size=1000000

fill() {
    printf '%s\n' 'flow order' 'receive order = order' \
        'receive reply = reply by .to = $order.id' >order.flow
    scope-run --declare order.flow
    put_orders "$1"
    scope-run
    echo "order/$((($1 + 1) / 2))" >ref
}
