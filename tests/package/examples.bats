#!/usr/bin/env bats
# The small examples, as their comments say to run them.

load ../lib/flow

book() {
    cp "$ROOT"/share/examples/trip/* .
    echo '{"id": 1, "to": "Lisbon"}' | mbox-put -t trip | scope-run trip.flow | mbox-send
    assert_equal "$(echo out/*/*)" 'out/airline/1-book.json out/hotel/1-book.json'
}

answer() {
    put "{\"trip\": 1, \"ok\": $2, \"ref\": \"$1-ref\"}" "$1-answer"
    scope-run | mbox-send
}

@test "trip: both partners answer, and the traveller gets both references" {
    book
    answer hotel true
    assert_equal "$(instance .waiting_for)" 'flight-answer by .trip = 1'
    answer flight true
    assert_file out/traveller/1.json '{"trip":1,"flight":"flight-ref","room":"hotel-ref"}'
    assert_equal "$(find out -name '*cancel*')" ''
}

@test "trip: a refusal cancels both requests" {
    book
    answer flight true
    answer hotel false
    assert_file out/traveller/1.json '{"trip":1,"sorry":"there is no room"}'
    assert_equal "$(echo out/*/*cancel*)" 'out/airline/1-cancel.json out/hotel/1-cancel.json'
}

@test "trip: so do two days of silence, and the late answer is reported" {
    book
    answer flight true
    SAGABOX_CLOCK=+3d answer hotel true
    assert_file out/traveller/1.json '{"trip":1,"sorry":"booking did not finish within 2d"}'
    assert_equal "$(echo out/*/*cancel*)" 'out/airline/1-cancel.json out/hotel/1-cancel.json'
    SAGABOX_CLOCK=+4d run -1 poison-check
    assert_output --partial @trip
}

assert_books() {
    assert_equal "$(sed 's/ [^ ]*$//' books.log)" "$(printf '%s\n' "$@")"
}

@test "nightly: an outage interrupts it, and the next run posts only what is left" {
    cp "$ROOT"/share/examples/nightly/* .
    touch us.down
    run -75 scope-run close -- ./close.sh
    rm us.down
    run -0 scope-run close -- ./close.sh
    assert_books lock 'post eu batch-1' 'post us batch-1'
    assert_equal "$(bodies report)" 'batch-1: 2 regions posted'
}

@test "nightly: a refusal reverses what was posted and unlocks the books" {
    cp "$ROOT"/share/examples/nightly/* .
    touch us.closed
    run -1 scope-run close -- ./close.sh
    assert_books lock 'post eu batch-1' 'reverse eu batch-1' 'unlock batch-1'
    assert_equal "$(bodies report)" ''
}

shop() {
    cp "$ROOT"/share/examples/backup/* .
    sqlite3 shop.db "CREATE TABLE t(v); INSERT INTO t VALUES ('monday')"
}

@test "backup: the manual opens with it, and it completes once a day, whatever kills it" {
    shop
    assert_equal "$(sed -n '/^#!/,/^\.Ed/{/^\.Ed/q;p}' "$ROOT/man/sagabox-script.7")" \
        "$(grep -v '^# ' backup.sh)"
    mkdir vault
    kill_at_random ./backup.sh
    ./backup.sh
    assert_equal "$(zcat vault/* | grep -c monday)" 1
}

@test "backup: a dump that was not uploaded is never the next day's backup" {
    shop
    run -1 ./backup.sh
    mkdir vault
    sqlite3 shop.db "UPDATE t SET v = 'tuesday'"
    time_travel 1d
    ./backup.sh
    assert_equal "$(zcat vault/* | grep -o '[a-z]*day')" tuesday
}

# release VERSION CHECK: builds app.tgz.
release() {
    mkdir -p app
    echo "$1" >app/version
    echo "$2" >app/check
    tar -czf app.tgz -C app .
    time_travel 1m
}

@test "deploy: a release that fails its check is removed, and the link goes back" {
    cp "$ROOT"/share/examples/deploy/* .
    release 1 true
    ./deploy.sh app.tgz
    release 2 false
    run -1 ./deploy.sh app.tgz
    assert_equal "$(cat current/version releases/*/version)" $'1\n1'
}

@test "deploy: a resume notices that the archive was rebuilt" {
    cp "$ROOT"/share/examples/deploy/* .
    release 1 'exit 75'
    run -75 ./deploy.sh app.tgz
    release 2 true
    run -64 ./deploy.sh app.tgz
    poison-check --resume deploy
    ./deploy.sh app.tgz
    assert_equal "$(cat current/version)" 2
}
