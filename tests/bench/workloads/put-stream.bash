# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# Lines from a file into a subscription.
. "$bench/lines.bash"
size=500000
peers=("queue sqlite3 put-stream $size")

prepare() {
    make_lines "$n" >lines
    mbox-sub order --declare
}

work() {
    measured mbox-put -q -t order --split lines lines
}

verify() {
    mbox-sub order --peek --body | cmp - lines
}
