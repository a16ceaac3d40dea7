# shellcheck shell=bash
# A flow goes on only once its file has been delivered, and a NACK is compensated.

prepare() {
    flow order <<'END'
flow order
port warehouse file:out/{.id} RETRY
port carrier file:out/{.missing} RETRY
receive order = order
scope fulfil long-running
    send $order to warehouse acked
    undo RETRY effect recall
    send $order to carrier acked
catch delivery
    compensate
end
END
    orders 1
}

act() {
    drain scope-run
}

recover() {
    take out
    act
}

check() {
    take out
    taken '1 {"id":1}'
    effects recall
    states completed
}
