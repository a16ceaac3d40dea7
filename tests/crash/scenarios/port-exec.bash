# shellcheck shell=bash
# shellcheck disable=SC2016
# A command is repeated only with the same key, and order holds.

prepare() {
    mbox-send order --declare --ordered --to 'exec:effect "order$SAGABOX_ID"' \
        --retry "$RETRY" --retry-delay 0
    orders 1 2
}

act() {
    drain mbox-send
}

check() {
    effects order1 order2
}
