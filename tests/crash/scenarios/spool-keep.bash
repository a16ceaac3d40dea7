# shellcheck shell=bash
# A file that stays in the spool is remembered.

prepare() {
    mbox-sub order --declare
    mkdir in
    echo one >in/a
}

act() {
    mbox-put -t order --spool in --settle 0 --keep
}

check() {
    pending order one
    holds in a
}
