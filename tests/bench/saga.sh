#!/bin/sh -e
# The saga as a script. The order's id is its message's.
scope-run reserve --undo '/bin/true release' -- /bin/true reserve
scope-run charge --undo '/bin/true refund' -- /bin/true charge
case $SAGABOX_ID in *0) ship=/bin/false ;; *) ship=/bin/true ;; esac
exec scope-run ship -- "$ship" ship
