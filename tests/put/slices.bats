#!/usr/bin/env bats
# A large put or declaration takes several commits, between which others may write.
# shellcheck disable=SC2016,SC2154

load ../lib/upkeep

# More than one slice holds. Each slice begins after a pause, which is a clock_nanosleep.
COUNT=9300

records() {
    seq $COUNT | awk '{ printf "{\"id\":\"%x\",\"n\":%d,\"c\":%d}\n", $1 * 7919 % 65521, $1, $1 % 700 }'
}

PUT=(mbox-put -t order --split lines --key-from .id input)

assert_all_once() {
    mbox-sub "$1" --ack --body | sort | cmp - <(sort input)
    sound
}

@test "others write while a large put is under way, and a key that both have is stored once" {
    records >input
    mbox-sub order --declare
    stopped_at clock_nanosleep 2 sh -c 'exec "$@" >news' sh "${PUT[@]}"
    tail -n 1 input | mbox-put -q -t order --split lines --key-from .id
    mbox-sub order --ack --body >early
    mbox-ctl purge --older-than 0s
    kill -CONT "$stopped"
    wait $!
    assert_equal "$(wc -l <news) $(grep -c duplicate news)" "$COUNT 1"
    mbox-sub order --ack --body | sort - early | cmp - <(sort input)
    sound
    mbox-ctl purge --older-than 0s
    [[ $SAGABOX == *://* ]] || assert_equal "$(blob_count)" 0
}

@test "a large put that is killed between its commits is whole in a backup, and its repeat is dropped" {
    records >input
    mbox-sub order --declare
    killed_at clock_nanosleep 2 "${PUT[@]}"
    eventually sh -c "mbox-ls subs --json | grep -q '\"ready\":$COUNT'"
    assert_equal "$("${PUT[@]}" | grep -c duplicate)" $COUNT
    assert_all_once order

    export SAGABOX=$PWD/other
    mbox-sub order --declare
    killed_at clock_nanosleep 2 "${PUT[@]}"
    mbox-ctl backup b.tar
    export SAGABOX=$PWD/restored
    mbox-ctl restore b.tar
    mbox-ctl unpause order
    assert_all_once order
}
