#!/bin/sh -e
# usage: refund.sh ORDER AMOUNT
./ledger.sh "$1" "REFUND $2"
