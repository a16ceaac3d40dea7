#!/bin/sh -e
# usage: reserve.sh ORDER QUANTITY ITEM
./ledger.sh "$1" "reserve $2 $3"
echo "{\"bin\": \"B$(($1 % 100))\"}"
