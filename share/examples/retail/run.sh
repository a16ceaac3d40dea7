#!/bin/sh
# What cron runs. Senders upload as NAME.part and then rename, so no file needs time to settle.
mkdir -p in/orders in/shipped
{
    mbox-put -t order --spool in/orders --settle 0 --done taken --unpack \
        --encoding windows-1252 --split auto,xml:Order --decimal-comma \
        --require '.quantity > 0' --key-from '[.id, .revision]'
    mbox-put -t shipped --spool in/shipped --settle 0 --key-from '[.id, .revision]'
} | scope-run order.flow | mbox-send -q
