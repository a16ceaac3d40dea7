#!/bin/sh
# usage: ledger.sh ORDER TEXT
# Stands for the outside world. A step may run twice after a crash, but then with the same key, so
# like a real payment service this drops a repeat.
grep -qs "^$SAGABOX_KEY " ledger || echo "$SAGABOX_KEY $1 $2" >>ledger
