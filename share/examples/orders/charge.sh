#!/bin/sh -e
# usage: charge.sh ORDER AMOUNT
./ledger.sh "$1" "charge $2"

# The demo's crash comes at the worst moment: the money has moved, and the box does not know.
if [ "$1" = "${CRASH_AT:-}" ]; then
    kill -KILL "$SAGABOX_RUNNER"
    exit
fi
echo "{\"amount\": $2}"
