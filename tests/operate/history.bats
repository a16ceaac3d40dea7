#!/usr/bin/env bats
# mbox-ctl history: what people have done to queues and to the box.

load ../lib/helper
load ../lib/operate

# history JQ-FILTER [NAME]...
history() {
    mbox-ctl history --json "${@:2}" | jq -r "$1" | paste -sd,
}

@test "pausing and unpausing are recorded with who and why, if they changed something" {
    mbox-sub order --declare
    mbox-sub other --declare
    mbox-ctl pause order --note 'stock-taking'
    mbox-ctl pause --all
    mbox-ctl unpause -n order
    run -66 mbox-ctl unpause other nowhere
    mbox-ctl unpause order
    assert_equal "$(history '.event + " " + .name')" 'paused order,paused other,unpaused order'
    assert_equal "$(history .detail order)" "by $(id -un): stock-taking,by $(id -un)"
    run -0 mbox-ctl history other
    assert_line --index 1 --regexp 'paused +other +by '
    run -66 mbox-ctl history nowhere
    assert_clear
}

@test "so are drop, retain, purge and restore, and no purge removes the record" {
    mbox-sub order --declare
    put order a
    mbox-ctl drop order --force
    mbox-ctl retain --bodies 90d --note audit
    mbox-ctl -q purge -n --older-than 0
    mbox-ctl -q purge
    mbox-ctl -q purge --older-than 0 --trail 0
    mbox-ctl backup b.tar
    export SAGABOX=$PWD/restored
    mbox-ctl restore b.tar
    assert_equal "$(history .event)" dropped,retained,purged,restored
    assert_equal "$(history .event order)" dropped
    assert_equal "$(history 'select(.event == "retained").detail')" \
        "bodies 90d, trail 400d, by $(id -un): audit"
}

@test "a resend is recorded if it resends anything, and any purge is if it has a note" {
    mbox-sub order --declare
    put order a b
    drain order
    mbox-ctl -q resend order --where false
    mbox-ctl -q resend order --where true -n
    mbox-ctl -q resend order --where true --note 'lost at the depot'
    mbox-ctl -q purge --note 'make room'
    assert_equal "$(history .event)" resent,purged
    assert_equal "$(history .detail order)" "by $(id -un): lost at the depot"
}

@test "a resend says why it leaves messages out" {
    mbox-sub order --declare
    put order a b
    put other c
    run -0 mbox-ctl resend order --where true
    assert_output --partial '2 matching messages are not resent, since an earlier delivery'
    drain order
    run -0 mbox-ctl resend order --where '@id == 3'
    assert_output --partial 'it takes none of the messages'
    run -0 mbox-ctl resend order --where '@tme > now() - 1h'
    assert_output --partial 'no message matches'
    mbox-ctl -q purge --older-than 0
    run -0 mbox-ctl resend order --where '@time > now() - 1h'
    assert_output --partial '2 matching messages are not resent, since a purge'
}
