#!/bin/sh -e
# The sample crontab is about the folders of share/examples.
rm -r "$SAGABOX"
cp -R "$ROOT/share/examples/"* .
mkdir orders/in
grep -v two orders/orders.csv >orders/in/orders.csv
