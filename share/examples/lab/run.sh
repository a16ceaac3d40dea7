#!/bin/sh
# What cron runs. The lab uploads as NAME.part and then renames, so no file needs time to settle.
mkdir -p in

# Each clinic has its own queue and its own retries, so one that is down holds up no other.
for clinic in north south; do
    mbox-send "$clinic" --declare -t result --where "'$clinic' in .clinics" --order-by .patient \
        --to "exec:./clinic $clinic" --timeout 1m
done
# As a tap, the archive does not hide a result that no clinic takes.
mbox-send archive --declare -t result --tap --to 'file:archive/{.patient}/{.id}.json'

mbox-put -t result --spool in --settle 0 --through ./split-batch --split json --key-from .id |
    mbox-send -q
