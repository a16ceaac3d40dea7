#!/usr/bin/env bats
# Random flows against a model, and random kills. SEED, HISTORIES and ROUNDS vary them.
# shellcheck disable=SC2016

load ../lib/flow

# kill_soon MILLISECONDS COMMAND...: kills it at a random time before then, if it still runs.
kill_soon() {
    "${@:2}" >/dev/null 2>>errors 3>&- &
    sleep "$(printf '0.%03d%d' $((RANDOM % $1)) $((RANDOM % 10)))"
    kill -KILL $! || true
    wait $!
} 2>/dev/null

# Kills can fall on one message often enough to look like poison, which is then no loss.
forgive() {
    poison-check --reason 'poison*' --resume >/dev/null 2>&1 || true
}

@test "random histories of flows, repairs and kills end as a model says" {
    local event
    SEED=${SEED:-0} HISTORIES=${HISTORIES:-150} run --separate-stderr node "$ROOT/tests/model/main.mjs" --here
    assert_success
    assert_line "${HISTORIES:-150} passed, 0 failed"
    assert_output --regexp 'step [0-9]{3,}, .*undo [0-9]{2,}'
    assert_output --regexp 'kill ([6-9]|[0-9]{2,}),'
    for event in atomic compensate desk receive restart resume rollback sql terminate timeout; do
        assert_output --regexp "$event [1-9]"
    done
}

@test "with each stage killed at random, every order comes out exactly once" {
    local rounds=${ROUNDS:-300} round
    RANDOM=${SEED:-1}
    cat >order.flow <<'END'
flow order
port shipped file:shipped/{.id}
port refunded file:refunded/{.id}
receive order = order
scope fulfil long-running
    shell 'echo "$1 $SAGABOX_KEY" >>charges; echo "$1" | mbox-put -t charged' $order.id
    undo send $order to refunded
    if $order.id % 5 == 0
        throw unavailable
    end
    send $order to shipped
catch
    compensate
end
END
    scope-run --declare order.flow
    mbox-sub charged --declare
    mkdir in taken
    for ((round = 0; round < rounds; round++)); do
        printf 'id\n%d\n%d\n%d\n' $((round * 3 + 1)) $((round * 3 + 2)) $((round * 3 + 3)) >in/.next
        mv in/.next "in/$round.csv"
        kill_soon 6 mbox-put -t order --spool in --settle 0 --split csv || echo put >>kills
        kill_soon 20 scope-run || echo run >>kills
        kill_soon 6 mbox-send || echo send >>kills
        # A reader takes the files away, so a second delivery would not be stopped by the first.
        if ((round % 10 == 0)); then
            mkdir "taken/$round"
            mv shipped/* "taken/$round" 2>/dev/null || true
        fi
    done
    scope-run -q || forgive
    forgive
    mbox-put -t order --spool in --settle 0 --split csv | scope-run | mbox-send -q
    assert_equal "$(sort -u kills | paste -sd ' ')" 'put run send'
    assert_equal "$(find taken shipped -type f -printf '%f\n' | sort -n)" "$(seq $((rounds * 3)) | grep -v '[05]$')"
    assert_equal "$(find refunded -type f -printf '%f\n' | sort -n)" "$(seq 5 5 $((rounds * 3)))"
    assert_equal "$(bodies charged | sort -n)" "$(seq $((rounds * 3)))"
    assert_equal "$(sort -u charges | cut -d ' ' -f 1 | sort -n)" "$(seq $((rounds * 3)))"
    assert_equal "$(find in -type f; leftovers)" ''
    run -0 poison-check
    run -0 mbox-ctl verify
}
