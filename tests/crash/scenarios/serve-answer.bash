# shellcheck shell=bash
# A location that has been given leads to the answer, and an answer that has been given stays.

like serve

prepare() {
    flow order <<'END'
flow order
receive order = order
reply {at: now(), id: $order.id}
END
}

# remember FILE COMMAND...: adds what it prints, if it succeeds.
remember() {
    local found
    found=$("${@:2}") && echo "$found" >>"$WORLD/$1"
}

locate() {
    request /order -H 'Prefer: respond-async' -H 'Idempotency-Key: 1' -d '{"id":7}' \
        -o /dev/null -w '%header{location}%header{content-location}'
}

ask() {
    remember locations locate && drain scope-run -q &&
        remember answers request "$(head -n 1 "$WORLD/locations")" -H 'Prefer: wait=30'
}

act() {
    serving ask
}

check() {
    same locations "$(sort -u "$WORLD/locations" | wc -l)" 1
    same answers "$(sort -u "$WORLD/answers" | grep -o '"id":7')" '"id":7'
    states completed
}
