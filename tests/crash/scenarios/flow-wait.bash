# shellcheck shell=bash
# A reply is taken once, whether it comes early or late, and a delay ends.

prepare() {
    flow order <<'END'
flow order
receive order = order
receive note = shipped by .id = $order.id
delay 1h
publish finished $note
END
    mbox-sub finished --declare
    orders 1
    echo '{"id":1,"by":"van"}' >reply
}

act() {
    scope-run && until_acknowledged mbox-put -t shipped -k 1 reply && drain scope-run
}

check() {
    pending finished '{"id":1,"by":"van"}'
    states completed
}
