# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source-path=SCRIPTDIR/..
# A subscription's bodies into a file.
. "$bench/lines.bash"
size=500000
peers=("queue sqlite3 drain $size")

prepare() {
    make_lines "$n" >lines
    mbox-sub order --declare
    mbox-put -q -t order --split lines lines
}

work() {
    measured mbox-sub order --ack --body >drained
}

verify() {
    cmp drained lines
    expect 'messages left' "$(mbox-sub order --peek | wc -l)" 0
}
