# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A box with many settled messages.
. "$bench/growth.bash"
size=10000000

fill() {
    settle_orders "$1"
}
