# shellcheck shell=bash
# Each file appears whole and once, though its reader takes it away.

prepare() {
    mbox-send order --declare --to 'file:out/{.id}' --retry "$RETRY" --retry-delay 0
    orders 1 2
}

act() {
    drain mbox-send
}

recover() {
    take out
    act
}

check() {
    take out
    taken '1 {"id":1}' '2 {"id":2}'
    holds out
}
