# shellcheck shell=bash
# Each message is in exactly one archive.

prepare() {
    mbox-send order --declare --to 'archive:out/{@id}.tar' --retry "$RETRY" --retry-delay 0
    orders 1 2
}

act() {
    drain mbox-send
}

members() {
    tar -xOf -
}

recover() {
    take out members
    act
}

check() {
    take out members
    same members "$(grep -o '{"id":.}' "$WORLD/taken" | sort)" '{"id":1}' '{"id":2}'
    holds out
}
