# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A box with many settled messages, and a backlog of a tenth as many that has a row for each.
. "$bench/growth.bash"
size=10000000

fill() {
    settle_orders "$1"
    mbox-sub order --order-by '.id % 1000' --declare
    put_orders $((($1 + 9) / 10))
}
