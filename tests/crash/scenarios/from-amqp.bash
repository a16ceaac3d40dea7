# shellcheck shell=bash
# shellcheck disable=SC2034,SC2153
# Each message with an id is published once and leaves the queue, though two have the same id.

SERVER=rabbitmq
only_modes kill race bystander hangup cut cut-bytes eio-cut

queue() {
    echo "$AMQP/$(cksum <<<"$WORLD" | tr -d ' ')-$TRY"
}

prepare() {
    mbox-sub order --declare
}

before_try() {
    printf '{"id": "same", "body": "%d"}\n' 1 2 | peer send "$(queue)"
}

act() {
    mbox-put -t order --from "$(queue)"
}

check() {
    pending order 1 2
    same 'left in the queue' "$(peer take "$(queue)")"
}
