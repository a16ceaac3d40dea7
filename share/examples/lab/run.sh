#!/bin/sh
# What cron runs. The lab uploads as NAME.part and then renames, so no file needs time to settle.
mkdir -p in

# Each clinic has its own queue and its own retries, so one that is down holds up no other.
for clinic in north south; do
    mbox-send "$clinic" --declare -t result --where "'$clinic' in .OBR.28[]" --order-by .PID.3.1 \
        --map '{id: .MSH.10, patient: .PID.3.1, test: .OBX.3.2, value: .OBX.5}' \
        --to "exec:./clinic $clinic" --timeout 1m
done
# As a tap, the archive does not hide a result that no clinic takes.
mbox-send archive --declare -t result --tap --to 'file:archive/{.PID.3.1}/{.MSH.10}.hl7'

mbox-put -t result --spool in --settle 0 --split hl7 --key-from .MSH.10 | mbox-send -q
