# shellcheck shell=bats disable=SC2030,SC2031

bats_load_library sagabox.bash

setup() {
    scratch_box
    cp "$BATS_TEST_DIRNAME"/* .
    export HOOK_SECRET=hook-secret no_proxy=127.0.0.1
    hook=$(./start)
}

teardown() {
    ./stop
}

# event ID KIND: prints the status.
event() {
    ./provider "$hook" "{\"id\": \"evt-$1\", \"kind\": \"$2\", \"invoice\": \"INV-$1\", \"amount\": 19.90}"
}

books() {
    mbox-send -q && sqlite3 books.db 'SELECT * FROM payment' | paste -sd ' '
}

@test "each payment is booked once, though it comes again after the server was killed" {
    [ "$(event 1 paid) $(event 2 viewed)" = '202 202' ]
    kill -KILL "$(cat pids)" && rm pids
    hook=$(./start)
    [ "$(event 1 paid) $(event 3 paid)" = '202 202' ]
    [ "$(books)" = 'INV-1|19.90 INV-3|19.90' ]
    [ "$(cat events/* | jq -r .id | paste -sd ' ')" = 'evt-1 evt-2 evt-3' ]
    assert_needs_attention
}

@test "a forged event leaves nothing in the box" {
    [ "$(HOOK_SECRET=guess event 1 paid)" = 401 ]
    [ "$(curl -sS -o /dev/null -w '%{http_code}' "$hook/event" --json '{"id": 1}')" = 401 ]
    [ "$(books)$(mbox-ls messages --json)" = '' ]
}
