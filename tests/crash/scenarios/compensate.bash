# shellcheck shell=bash
# Undos run last first, each once, and a second call finishes what the first began.

prepare() {
    flow order <<'END'
flow order
receive order = order
run true
undo RETRY effect first
run true
undo RETRY effect second
END
    orders 1
    scope-run
}

act() {
    compensate order/1
}

recover() {
    SAGABOX_CLOCK=+1h act
}

check() {
    effects second first
    states compensated
}
