# shellcheck shell=bash
# Waiting instances move whole to a version with another key, other undos and another ending.

prepare() {
    flow order <<'END'
flow order
receive order = order
set first = $order.id
scope booking long-running
compensation
    publish finished {old: $first}
end
receive note = shipped by .wrong = $order.id
END
    mbox-sub finished --declare
    orders 1 2
    drain scope-run
    echo '{"wrong":2,"id":1}' | mbox-put -q -t shipped
    flow order <<'END'
flow order
receive order = order
set second = 2
set first = $order.id
scope booking long-running
compensation
    publish finished {undone: $first}
end
receive note = shipped by .id = $order.id
publish finished {shipped: $note.id}
END
}

act() {
    mbox-ctl migrate order
}

check() {
    drain scope-run
    compensate order/2
    pending finished '{"shipped":1}' '{"undone":2}'
    same migrations "$(mbox-trace order/1 order/2 --json | grep -c '"event":"migrated"')" 2
    states completed compensated
}
