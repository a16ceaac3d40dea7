# shellcheck shell=bash
# A put with many keys, and a new order for its backlog, each take several commits.

prepare() {
    mbox-sub order --declare
    seq 8300 | sed 's/.*/{"id":&}/' >input
}

act() {
    until_acknowledged mbox-put -q -t order --split lines --key-from .id input &&
        mbox-sub order --order-by '.id % 7' --declare
}

check() {
    local lines
    mapfile -t lines <input
    pending order "${lines[@]}"
}
