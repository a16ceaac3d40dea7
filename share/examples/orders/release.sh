#!/bin/sh -e
# usage: release.sh ORDER BIN
./ledger.sh "$1" "RELEASE bin $2"
