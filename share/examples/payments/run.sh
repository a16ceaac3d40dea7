#!/bin/sh
# What cron runs. Senders upload as NAME.part and then rename, so no file needs time to settle.
mkdir -p in/payments in/status
{
    mbox-put -t payments --spool in/payments --settle 0 --done taken --through ./read-batch \
        --require 'sum(.payments[].amount) == .total' --key-from .run
    mbox-put -t bank-status --spool in/status --settle 0 --key-from .run
} | scope-run payments.flow | mbox-send -q
