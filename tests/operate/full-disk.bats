#!/usr/bin/env bats
# A backlog that has filled the box's disk.
# shellcheck disable=SC2016

load ../lib/helper

@test "a backlog that has filled the disk drains, is purged, and makes room for more" {
    skip_if_postgres
    mkdir disk
    unshare -rm mount -t tmpfs tmpfs disk || skip 'no file system can be mounted here'
    cat >inner <<'END'
mount -t tmpfs -o size=16m tmpfs disk
export SAGABOX=$PWD/disk/box
mbox-sub order --declare
head -c 200000 /dev/urandom >body
while mbox-put -t order body >>news 2>refusal; do :; done
mbox-sub order -- cksum >delivered
mbox-ctl purge --older-than 0s
mbox-put -q -t order body
mbox-ctl verify
END
    unshare -rm sh -e inner
    grep 'limit reserve' refusal
    assert_equal "$(grep -cFx "$(cksum <body)" delivered)" "$(wc -l <news)"
}
