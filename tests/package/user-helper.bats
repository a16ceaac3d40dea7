#!/usr/bin/env bats
# share/bats/sagabox.bash: that each assertion can hold, and can fail.
# shellcheck disable=SC2016

load ../lib/helper

# A trip that books twice, asks the bank, and waits two days for a confirmation.
start_trip() {
    cat >trip.flow <<'END'
flow trip
port bank exec:false --retry 0
port news
receive trip = trip
scope book long-running --timeout 2d
    run hotel = true
    undo true
    run car = true
    undo true
    ask paid = {amount: $trip.price} to bank
    send $paid to news
    receive yes = confirmed by .trip = $trip.id
end
END
    mock_port bank "$@"
    scope-run --declare trip.flow
    echo '{"id":7,"price":19.90}' | mbox-put -q -t trip
    run_box
}

@test "a mocked port takes the place of the flow's, keeps what it gets and answers" {
    start_trip 0 '{"ref":"it'\''s $paid"}'
    assert_sent bank '{"amount":19.90}'
    assert_pending news '{"ref":"it'\''s $paid"}'
    assert_state waiting
    assert_needs_attention
    assert_compensated trip/1

    echo '{"trip":7}' | mbox-put -q -t confirmed
    run_box
    assert_instance trip/1 completed
}

@test "a mocked port that refuses shows the order of compensation" {
    start_trip 65
    assert_instance trip/1 suspended
    assert_compensated trip/1 car hotel
    assert_needs_attention trip/1
}

@test "journeys in time add up" {
    start_trip
    time_travel 1d
    time_travel 23h
    run_box
    assert_state waiting
    time_travel 1h1s
    run_box
    assert_compensated trip/1 car hotel
}

@test "a mock may be changed, in a folder with an awkward name" {
    mkdir "it's a \$folder"
    local -x BATS_TEST_TMPDIR="$PWD/it's a \$folder"
    mock_port bank 75
    echo 1 | mbox-put -q --port bank
    run_box
    mock_port bank
    time_travel 1h
    run_box
    assert_sent bank 1 1
}

@test "an assertion that does not hold fails, and shows both sides" {
    start_trip 65
    run -1 assert_compensated trip/1 hotel car
    assert_equal "${lines[*]}" '-- undone in trip/1 -- expected: hotel car found: car hotel --'
    run -1 assert_state completed
    run -1 assert_instance trip/2 suspended
    run -1 assert_sent bank
    run -1 assert_sent news
    run -1 assert_pending news x
    run -1 assert_needs_attention
    run -1 time_travel tomorrow
}

@test "an assertion of nothing fails when the tool does" {
    export SAGABOX_CLOCK=wrong
    run -64 assert_state
    run -64 assert_needs_attention
    run -64 assert_pending news
    run -64 assert_compensated trip/1
    run -64 run_box
}

@test "kill_at_random goes on until a run ends by itself, and passes on its failure" {
    # shellcheck disable=SC2016
    kill_at_random sh -c 'echo >>runs; [ "$(wc -l <runs)" -ge 3 ] || sleep 600; touch ended'
    assert [ -e ended ]
    run -64 kill_at_random sh -c 'exit 64'
}

@test "a mock outranks the job's own --to, and a --reset" {
    mock_port out
    echo one | mbox-put -q --port out
    mbox-send -q out --reset --to 'exec:touch real'
    assert_sent out one
    [[ ! -e real ]]
}

@test "a mocked port's backup is a mock too" {
    mock_port out 1
    echo one | mbox-put -q --port out
    mbox-send -q out --retry 0 --backup 'exec:touch real'
    assert_sent out one
    assert_sent_to_backup out one
    run -1 assert_sent_to_backup out
    [[ ! -e real ]]
}

@test "a mocked port makes no folder at its real destinations" {
    mock_port out
    printf '%s\n' 'flow f' 'port out file:real/flow/' 'receive m = f' 'send $m to out' >f.flow
    scope-run --declare f.flow
    mbox-send out --to file:real/to/ --backup 'archive:real/backup/{@id}.zip' --declare
    echo one | mbox-put -q -t f
    run_box
    assert_sent out one
    [[ ! -e real ]]
}

@test "a mock reaches a tool that was started before it" {
    mbox-send out --to 'exec:touch first' --backup 'exec:touch real' --retry 0 --declare
    background mbox-send -q --follow
    echo zero | mbox-put -q --port out
    eventually test -e first
    mock_port out 1
    echo one | mbox-put -q --port out
    eventually assert_sent_to_backup out one
    [[ ! -e real ]]
}
