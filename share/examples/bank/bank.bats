# shellcheck shell=bats

bats_load_library sagabox.bash

setup() {
    scratch_box
    cp "$BATS_TEST_DIRNAME"/* .
    echo '2098-03-10 A Monday off' >>holidays
    it_is '06 16:00'
    scope-run --declare ach.flow
}

# it_is TIME: in New York, in March 2098, whose 6th is a Thursday.
it_is() {
    export SAGABOX_CLOCK=+$(($(TZ=America/New_York date -d "2098-03-$1" +%s) - $(date +%s)))s
}

# submit [SED-SCRIPT]: sends the payments, so changed.
submit() {
    sed "${1:-}" payments.csv | mbox-put -q -t payment --split csv --key-from .id && run_box
}

# columns RECORD-TYPE LIST: those columns of the bank's files.
columns() {
    cat out/*.ach | grep -v '^9999' | grep "^$1" | cut -c "$2" --output-delimiter : | paste -sd ' '
}

# The file's own count, hash, debits and credits are those of the three payments.
assert_balanced() {
    [ "$(columns 6 40-44,88-94)" = 'INV-1:0000001 INV-2:0000002 INV-3:0000003' ]
    [ "$(columns 8 5-10,11-20,33-44,88-94)" = 000003:0056666666:000000262030:0000001 ]
    [ "$(columns 9 14-21,22-31,32-43,44-55)" = 00000003:0056666666:000000000000:000000262030 ]
    [ "$(awk 'length == 94' out/*.ach | wc -l)" = 10 ]
    [ "$(echo advice/*)" = 'advice/INV-1.json advice/INV-2.json advice/INV-3.json' ]
}

@test "nothing leaves before 17:00, and then one file does, though the payments came twice" {
    submit
    submit
    [ "$(find out advice -type f)" = '' ]
    it_is '06 17:00:05'
    run_box
    assert_balanced
    assert_state completed completed completed
}

@test "what comes after the cut-off goes in the next file, however late the run is" {
    submit
    it_is '06 17:01'
    submit s/INV/NEW/
    it_is '07 09:00'
    run_box
    assert_balanced
    it_is '07 17:01'
    run_box
    [ "$(columns 1 34 | tr ' ' '\n' | sort | paste -sd ' ')" = 'A B' ]
    [[ $(columns 5 70-75) == *980311* ]]
}

@test "no file is made at a weekend or on a holiday" {
    it_is '07 17:01'
    submit
    it_is '11 16:59'
    run_box
    [ "$(find out -type f)" = '' ]
    it_is '11 17:01'
    run_box
    assert_balanced
}

@test "a payment that does not fit is set aside, and the rest balance" {
    submit '2i BAD-1,Dee,12345,1,5.00\nBAD-2,Eve,011111115,1,0.005'
    it_is '06 17:01'
    run_box
    assert_balanced
    assert_state suspended suspended completed completed completed
}

has_finished() {
    run_box
    poison-check -q --resume --reason 'poison*'
    [ "$(mbox-ls instances --json | grep -c '"state":"completed"')" = 3 ]
}

@test "the file is made once and balances, whatever is killed" {
    kill_at_random mbox-put -q -t payment --split csv --key-from .id payments.csv
    kill_at_random scope-run -q
    run_box
    it_is '06 17:01'
    kill_at_random scope-run -q
    kill_at_random mbox-send -q
    eventually has_finished
    assert_balanced
    mbox-ctl verify
}
