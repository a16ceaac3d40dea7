# shellcheck shell=bash
# A restart begins an instance anew, once.

prepare() {
    flow order <<'END'
flow order
receive order = order
run RETRY test -e mended
publish finished $order
END
    mbox-sub finished --declare
    orders 1
    drain scope-run
    : >mended
}

act() {
    poison-check --all --restart && drain scope-run
}

check() {
    pending finished '{"id":1}'
    states completed
}
