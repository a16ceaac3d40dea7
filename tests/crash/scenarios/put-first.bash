# shellcheck shell=bash
# A lone put, which makes the box. Without a key, a client's repeat may be a second message.

prepare() {
    export SAGABOX=$PWD/state/box
    echo one >input
}

act() {
    until_acknowledged mbox-put -t order input
}

check() {
    mbox-sub order --declare
    same bodies "$(mbox-sub order --peek --body | uniq)" one
}
