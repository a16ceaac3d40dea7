# shellcheck shell=bash
# The same with a marker and a folder, and the file is kept.

prepare() {
    mbox-sub order --declare
    mkdir -p in/shop
    echo one >in/shop/a
    : >in/shop/a.ready
}

act() {
    mbox-put -t order --spool in --recursive --marker ready --done old/files
}

check() {
    pending order one
    holds in
    holds old files/shop/a files/shop/a.ready
}
