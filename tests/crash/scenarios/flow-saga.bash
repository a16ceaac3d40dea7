# shellcheck shell=bash
# Steps run in order, and after a fault their undos run in the reverse order.

prepare() {
    flow order <<'END'
flow order
receive order = order
scope fulfil long-running
    run RETRY effect reserve
    undo RETRY effect release
    run RETRY effect charge
    undo RETRY effect refund
    throw unavailable
catch
    compensate
    publish sorry $order
end
END
    mbox-sub sorry --declare
    orders 1
}

act() {
    drain scope-run
}

check() {
    effects reserve charge refund release
    pending sorry '{"id":1}'
    states completed
}
