# shellcheck shell=bash
# A backup that has been acknowledged is whole.

prepare() {
    mbox-sub order --declare
    orders 1 2
}

act() {
    until_acknowledged mbox-ctl backup box.tar
}

check() {
    mbox-ctl -b restored restore box.tar
    SAGABOX=restored pending order '{"id":1}' '{"id":2}'
}
