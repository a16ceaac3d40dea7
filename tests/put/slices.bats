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

@test "a new order on a large backlog is finished by the next run if its declaration is killed" {
    records >input
    mbox-sub order --declare
    mbox-put -q -t order --split lines input
    killed_at clock_nanosleep 1 mbox-sub order --order-by .c --declare
    sound
    mbox-sub order | jq .body.n | cmp - <(seq 700)
    sound
}

@test "what is put during an adoption or a --from-start comes after the backlog" {
    records >input
    mbox-put -q -t order --split lines input
    killed_at clock_nanosleep 1 mbox-sub order --declare
    killed_at clock_nanosleep 1 mbox-sub all --type order --where '.n > 9297' --ordered --from-start --declare
    echo '{"n":9999}' | tee -a input | mbox-put -q -t order
    assert_equal "$(mbox-sub all --ack | jq .body.n | xargs)" '9298 9299 9300 9999'
    mbox-sub order --ack --body | cmp - input
    sound
}
