# shellcheck shell=bats

bats_load_library sagabox.bash

setup() {
    scratch_box
    cp "$BATS_TEST_DIRNAME"/* .
    touch north.log south.log
}

# batch FIRST LAST
batch() {
    ./analyser "$@" && ./run.sh
}

# filed CLINIC: its results by patient, and for each patient in the order that they came.
filed() {
    cut -d ' ' -f 2- "$1.log" | jq -rs 'sort_by(.patient) | map(.id) | join(" ")'
}

assert_twelve_filed() {
    [ "$(filed north)" = 'R6 R12 R4 R10 R2 R8' ]
    [ "$(filed south)" = 'R3 R6 R9 R12 R1 R4 R7 R10 R2 R5 R8 R11' ]
    [ "$(find archive -name '*.hl7' | wc -l)" = 12 ]
}

@test "each result reaches its clinics and the archive once, though batches overlap" {
    batch 1 8
    batch 5 12
    assert_twelve_filed
    assert_needs_attention
}

@test "nothing of a batch that was cut short is sent, until it comes whole" {
    ./analyser 1 12
    truncate -s 600 in/1.hl7
    ./run.sh
    [ "$(filed south)" = '' ]
    assert_needs_attention 1@sagabox.refused
    batch 1 12
    assert_twelve_filed
}

@test "a clinic that is down for nine hours delays no other, and causes one alert" {
    touch north.down
    for n in 1 4 7 10; do
        batch "$n" "$((n + 2))"
        [ "$(wc -l <south.log)" = "$((n + 2))" ]
        poison-check --new --max-age 1h --json >>alerts || true
        [ "$n" = 10 ] || time_travel 3h
    done
    [ "$(jq -r '.kind + " " + .in' alerts)" = 'outage north' ]
    assert_needs_attention
    rm north.down
    time_travel 15m
    ./run.sh
    assert_twelve_filed
}

@test "results that wait go to a clinic's new address" {
    touch north.down
    batch 1 12
    sed 's/[.]down/.gone/' clinic >moved
    sed -i 's|exec:./clinic|exec:sh moved|' run.sh
    time_travel 15m
    ./run.sh
    assert_twelve_filed
}

# A result that was in hand at several kills in a row is taken for their cause.
has_finished() {
    poison-check -q --resume --reason 'poison*'
    ./run.sh
    [ -z "$(ls in)" ] && mbox-ls --json | jq -es 'all(.ready + .active + .waiting + .stuck == 0)'
}

@test "each result is filed once and in order after random kills" {
    ./analyser 1 12
    kill_at_random ./run.sh
    eventually has_finished
    assert_twelve_filed
    mbox-ctl verify
}
