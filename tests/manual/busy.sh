#!/bin/sh -e
# For the pages about operating: a box in use. Order 4471 is message 17; it failed at the port
# billing, and order/17 was undone. The other orders wait.

cat >order.flow <<'END'
flow order
port billing 'exec:test $SAGABOX_ID != 17 || exit 3' -t order --retry-delay 1ms
receive order = order
run stock = true
undo true
run test $order.id != 4471
receive note = shipped by .order = $order.id
END
scope-run --declare order.flow
{ echo id,customer,total; seq -f %g,7,19.90 4460 4471; } >orders.csv
mbox-put -t order --split csv orders.csv
scope-run 2>&1 || [ $? = 1 ]
mbox-send --wait 2>&1 || [ $? = 1 ]
