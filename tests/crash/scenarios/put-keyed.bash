# shellcheck shell=bash
# A repeat is acknowledged as a duplicate, which must vouch for the first as a commit does.

prepare() {
    mbox-sub order --declare
    echo one >input
}

act() {
    until_acknowledged mbox-put -t order -k 1 input
}

check() {
    pending order one
}
