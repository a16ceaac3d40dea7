# shellcheck shell=bash
# With --ack, a message is settled only once the file that it was written to is synced.

prepare() {
    mbox-sub order --declare --retry "$RETRY" --retry-delay 0
    orders 1 2
    : >output
}

act() {
    drain mbox-sub order --ack --body >>output
}

check() {
    same output "$(sort -u output)" '{"id":1}' '{"id":2}'
    pending order
}
