#!/usr/bin/env bats
# Calendars: cut-offs, windows and next().

load ../lib/helper
load ../lib/delivery

# it_is TIME: moves the tools' clock to a time in March 2098, whose 3rd is a Monday.
it_is() {
    export SAGABOX_CLOCK=+$(($(date -d "2098-03-$1" +%s) - $(date +%s)))s
}

# assert_next CALENDAR INSTANT
assert_next() {
    assert_equal "$(echo x | mbox-put -q -t t --map "next(\"$1\")" && mbox-sub t --ack | jq -r .body)" "2098-03-$2:00.000Z"
}

@test "a cut-off holds however late the runner is, and each has its own batch" {
    it_is '06 16:00 EST' && put_lines out adopted
    it_is '06 16:30 EST'
    send 0 out --gather --at 'mon-fri 17:00 America/New_York' --to 'exec:xargs >>seen'
    put_lines out thursday
    echo delayed | mbox-put -q -t out --delay 2h
    it_is '06 17:01 EST' && put_lines out friday
    it_is '07 17:01 EST' && put_lines out monday
    it_is '10 16:59 EDT' && send 0
    assert_file seen 'adopted thursday' 'delayed friday'
    poison-check
    send 0 --wait --fast-forward
    assert_equal "$(tail -n +3 seen)" monday
}

@test "a member that is repaired waits for the next cut-off, and holds up no other" {
    mbox-send out --declare --gather --at '17:00 UTC' --require '. != 1' --to 'exec:xargs >>seen'
    it_is '03 10:00 UTC' && put_lines out 1 2
    it_is '03 18:00 UTC' && send 1
    put_lines out 3
    it_is '04 18:00 UTC'
    poison-check -q --resume --all
    send 0 out --require true
    assert_file seen 2 3
    it_is '05 17:01 UTC' && send 0
    assert_file seen 2 3 1
}

@test "a window keeps any port to its hours, and to the holidays as they are now" {
    mkdir there && printf '# Closed\n\n2098-03-04 Carnival\r\n' >there/holidays
    (cd there && mbox-send out --declare --to 'exec:xargs >>../seen' \
        --window 'mon-fri 08:00-12:00,22:00-02:00 Europe/Berlin except holidays')
    it_is '03 07:59 CET' && put_lines out 1 && send 0
    assert_output ''
    it_is '04 01:00 CET' && send 0
    assert_outcomes 1:ack
    it_is '04 09:00 CET' && put_lines out 2 && send 0
    assert_output ''
    mv there/holidays away
    send 1
    assert_stderr holidays
    touch there/holidays
    send 0 --wait
    assert_file seen 1 2
}

@test "next() reads the same calendars" {
    echo 2098-03-10 >holidays
    it_is '07 23:00 UTC'
    TZ=UTC assert_next 23:30 07T23:30
    assert_next 'sat,sun 09:00,06:00 +02:00' 08T04:00
    assert_next 'Mon-Fri 17:00 America/New_York' 10T21:00
    assert_next 'mon-fri 08:00-24:00 UTC except holidays' 11T08:00
    assert_next 'sun-mon 02:30 America/New_York' 09T07:30
}

@test "a calendar that is wrong is refused, with the word at fault" {
    for calendar in monday:'monday 17:00' 25:25:61 Mars:'17:00 Mars' soon:'17:00 UTC soon' \
        except:'17:00 except'; do
        send 64 out --to file:out/ --gather --at "${calendar#*:}"
        assert_stderr "${calendar%%:*}"
    done
    send 64 out --to file:out/ --gather --at 08:00-18:00
    send 64 out --to file:out/ --gather --at "$(seq -s , -f '10:%02g' 0 59)"
    send 64 out --to file:out/ --window 17:00
    echo 2098-02-30 >holidays
    send 1 out --to file:out/ --window '08:00-18:00 except holidays'
    assert_stderr holidays:1:
}
