# shellcheck shell=bash
# shellcheck disable=SC2016
# What a command stages and prints is published once, with the settling of its input.

prepare() {
    mbox-sub order --declare --ordered --retry "$RETRY" --retry-delay 0
    mbox-sub staged --declare
    mbox-sub printed --declare
    orders 1 2
}

act() {
    drain mbox-sub order --publish printed -- \
        sh -ec 'effect "order$SAGABOX_ID"; mbox-put -t staged; echo "$SAGABOX_ID"'
}

check() {
    effects order1 order2
    pending staged '{"id":1}' '{"id":2}'
    pending printed 1 2
    pending order
}
