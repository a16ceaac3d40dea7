# shellcheck shell=bash
# shellcheck disable=SC2034,SC2153
# Each message reaches the queue at least once, always with its own id.

SERVER=rabbitmq
only_modes kill race bystander hangup cut cut-bytes eio-cut

prepare() {
    mbox-send order --declare --to "$AMQP/$(cksum <<<"$WORLD" | tr -d ' ')" \
        --retry "$RETRY" --retry-delay 0
    orders 1 2
}

act() {
    drain mbox-send
}

check() {
    peer take "$AMQP/$(cksum <<<"$WORLD" | tr -d ' ')" |
        jq -r '"\(.body | fromjson.id) \(.id)"' >"$WORLD/effects"
    effects_in_any_order 1 2
}
