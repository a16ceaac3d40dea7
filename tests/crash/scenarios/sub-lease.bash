# shellcheck shell=bash
# What a pipeline has not settled comes back.

prepare() {
    mbox-sub order --declare --retry "$RETRY" --retry-delay 0
    orders 1 2
}

act() {
    mbox-sub order | while read -r envelope; do
        echo "$envelope" >>"$WORLD/seen"
        echo "$envelope"
    done | mbox-ack
}

recover() {
    SAGABOX_CLOCK=+1h act
    SAGABOX_CLOCK=+2h act
}

check() {
    same seen "$(grep -o '{"id":.}' "$WORLD/seen" | sort -u)" '{"id":1}' '{"id":2}'
    pending order
}
