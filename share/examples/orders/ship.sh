#!/bin/sh -e
# usage: ship.sh ORDER COUNTRY
if [ "$2" = AQ ]; then
    echo "no carrier goes to $2" >&2
    exit 1
fi
./ledger.sh "$1" "ship to $2"
echo "{\"tracking\": \"$2-$1\"}"
