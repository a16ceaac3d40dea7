#!/bin/sh
# What cron runs. Senders upload as NAME.part and then rename, so no file needs time to settle.
mkdir -p in/orders in/shipped
{
    # With --strict, no 997 can accept a group of which a set is missing.
    mbox-put -t order --spool in/orders --settle 0 --done taken --split x12 --strict \
        --require '.ST.1 == "850"' --key-from '[.ISA.6, .ISA.13, .GS.6, .ST.2]'
    mbox-put -t shipped --spool in/shipped --settle 0 --key-from '[.customer, .po]'
} | scope-run receipt.flow order.flow envelope.flow | mbox-send -q
