# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# The longest that a lone put takes beside a put of so many random keys, and a new order for them.
. "$bench/under-way.bash"
size=1000000

prepare() {
    mbox-sub order --declare
    mbox-sub large --declare
    seq "$n" | awk '{ printf "{\"id\":\"%08x-%d\"}\n", $1 * 2654435761 % 2147483647, $1 }' >lines
}

large_work() {
    measured mbox-put -q -t large --split lines --key-from .id lines
    mbox-sub large --order-by .id --declare
}

per_mib=1
