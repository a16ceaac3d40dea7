#!/usr/bin/env -S scope-run backup --every 1d -- /bin/sh -e
# Dumps shop.db, copies the dump to vault/, and keeps the newest seven there.
# Call it from cron every hour: it completes once a day, and resumes if it was cut short.
# shellcheck shell=sh disable=SC2016,SC2086
dump=shop-$SAGABOX_STARTED.gz
scope-run dump --shell 'sqlite3 -readonly shop.db .dump | gzip >$1' -- $dump
scope-run upload --shell 'cp $1 vault/.part; mv vault/.part vault/$1' -- $dump
scope-run tidy --shell 'rm -f shop-*.gz
    ls vault/shop-* | head -n -7 | xargs -r rm'
