#!/bin/sh -e
cat >order.flow <<'END'
flow order
port warehouse file:out/
receive order = order
scope fulfil long-running --timeout 2d
    run stock = ./reserve.sh
    undo ./release.sh
    run payment = ./charge.sh
    undo ./refund.sh
    send $order to warehouse acked
    receive note = shipped by .order = $order.id
end
END
