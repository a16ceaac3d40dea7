#!/bin/sh -e
# What every example of the manual may use: some files, and unrouted messages for it to adopt.

mkdir bin in
cp "$ROOT/share/examples/nightly/"* .
printf '#!/bin/sh\ncat >/dev/null\n' >bin/mail
chmod +x bin/mail
echo '{"id":7,"total":19.90,"customer":"Ada","email":"ada@example.org"}' >order.json
printf 'id;total;customer\n7;19,90;Ada\n8;1250;Grace\n' >in/orders.csv
printf 'started\nstopped\n' >app.log
echo '<Batch><Order><ID>7</ID></Order></Batch>' >batch.xml
echo '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="Order"/></schema>' >order.xsd
cat >shop.sql <<'END'
create table orders (id integer primary key, total numeric, customer text);
END
sqlite3 shop.db <shop.sql
cat >order.flow <<'END'
flow order
port warehouse file:out/
receive order = order
run stock = ./reserve.sh
undo ./release.sh
send $order to warehouse
END

for type in invoice order payment raw row; do
    mbox-put -t "$type" order.json
done
