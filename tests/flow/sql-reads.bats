#!/usr/bin/env bats
# Atomic scopes that read: one transaction from the first read to the scope's end.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317

load ../lib/flow
load ../lib/database

# bank [URL]: writes stdin as the flow f, with the database d and the port out, and activates it.
# The table t has one row, whose id stands for a balance of 10.
bank() {
    : >"$BATS_TEST_TMPDIR/did"
    sql 'INSERT INTO t (id) VALUES (10)'
    { printf 'database d %s\nport out\n' "${1:-$db}"; cat; } | flow f
    put '{"sum":7}'
}

# debit [OPTIONS [STATEMENT]]: prints a scope that debits the balance, and sends what it has read.
debit() {
    cat <<END
scope pay atomic ${1:-}
    run note try
    sql rows = d 'SELECT id FROM t'
    if \$rows[0].id > \$m.sum
        sql d 'UPDATE t SET id = :id' with {id: \$rows[0].id - \$m.sum}
    end
    ${2:-}
    send \$rows[0].id to out
end
END
}

assert_noted() {
    assert_file "$BATS_TEST_TMPDIR/did" "$@"
}

assert_sent() {
    assert_equal "$(bodies out | xargs)" "$*"
}

# Whether a statement of ours waits for a lock in PostgreSQL.
is_blocked() {
    [[ $(sql 'SELECT 1 FROM pg_locks WHERE NOT granted') ]]
}

# at_gate: runs the flow until it is held up at $GATE, in the middle of its transaction.
GATE="sql gate = d 'SELECT pg_advisory_xact_lock(1)'"
at_gate() {
    hold_open 'DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$;'
    background scope-run f.flow "$@" 2>log 8>&-
    runner=$!
    eventually is_blocked
}

@test "a read sees what its scope has written, and a fault takes it all back" {
    check() {
        bank <<'END'
for wanted in [1, 2]
    scope outer long-running
        scope pay atomic
            sql d 'UPDATE t SET id = id + :n' with {n: $wanted}
            sql rows = d 'SELECT id FROM t'
            send $rows[0].id to out
            scope inner
                throw slip
            catch slip
                sql d 'UPDATE t SET id = id * 2'
            end
            if $wanted == 1
                throw no
            end
        end
    catch no
        sql d 'UPDATE t SET id = id + 100'
    end
end
END
        run -0 scope-run f.flow
        assert_ids 224
        assert_sent 112
    }
    for_kinds 'sqlite postgres mariadb psqlodbc' check
}

@test "a refused read rolls its whole scope back, past a catch inside it" {
    check() {
        bank <<'END'
scope outer long-running
    scope pay atomic --retry 1 --retry-delay 0
        run note try
        sql d 'UPDATE t SET id = 5'
        sql rows = d 'SELECT id FROM t'
        scope inner
            sql rows = d 'SELECT missing FROM t'
        catch
            send "caught" to out
        end
    end
catch sql
    run note $error.name
end
END
        run -0 scope-run f.flow --wait
        assert_noted try try sql
        assert_ids 10
        assert_sent
    }
    for_kinds 'sqlite postgres mariadb' check
}

@test "the transactions of one runner do not mix, nor wait for each other for ever" {
    check() {
        bank <<'END'
parallel
branch
    sql d 'UPDATE t SET note = :sum' with $m
branch
    scope pay atomic
        sql rows = d 'SELECT id FROM t'
        sql rows = d 'UPDATE t SET id = :id + 1 RETURNING id' with $rows[0]
        if $m.sum == 0
            terminate "no"
        end
        send $rows[0].id to out
    end
end
END
        printf '{"sum":%s}\n' 0 1 0 1 0 1 0 1 0 1 | mbox-put -q -t f --split lines
        run scope-run f.flow -j 4 --wait --fast-forward
        assert_ids 16
        assert_equal "$(bodies out | sort | xargs)" '11 12 13 14 15 16'
    }
    for_both check
}

@test "a scope that reads is serializable, unless it says otherwise" {
    local level n show="d \"INSERT INTO t (note) VALUES (current_setting('transaction_isolation'))\""
    check() {
        for level in '' '--isolation '{repeatable-read,read-committed,serializable}; do
            printf '%s\n' "scope a$((++n)) atomic $level" "sql rows = $show" end \
                "scope b$n atomic $level" "sql $show" end
        done | bank
        run -0 scope-run f.flow
        assert_sql 'SELECT note FROM t WHERE id IS NULL' serializable 'read committed' \
            'repeatable read'{,} 'read committed'{,} serializable{,}
    }
    for_kinds 'postgres psqlodbc' check
}

@test "a conflict starts the scope again at once, and uses no retry" {
    use_database postgres
    debit | bank
    hold_open 'UPDATE t SET id = 8;'
    background scope-run f.flow 8>&-
    local runner=$!
    eventually is_blocked
    let_commit
    assert_exits 0 "$runner"
    assert_ids 1
    assert_sent 8
    assert_noted try try
    run -0 mbox-trace f/1
    assert_output --partial 'could not serialize'
}

@test "a conflict that never ends is waited out like an outage, and is a fault in the end" {
    use_database postgres
    sql 'CREATE FUNCTION clash() RETURNS INT LANGUAGE plpgsql
        AS $$ BEGIN RAISE serialization_failure; END $$'
    bank <<<$'scope pay atomic\nsql rows = d "SELECT 1"\nsql d "SELECT clash()"\nend'
    run -0 scope-run f.flow
    assert_output --partial 'unavailable, next try in 10s'
    SAGABOX_CLOCK=+1h run -0 scope-run
    assert_output --partial 'unavailable, next try in 20s'
    SAGABOX_CLOCK=+4d run -1 scope-run
    assert_output --partial 'sql: pay: serialization_failure'
}

@test "an outage at the first read is waited out there" {
    check() {
        debit | bank
        take_down
        run -0 scope-run f.flow
        assert_output --partial 'unavailable, next try in 10s'
        bring_up
        run -0 scope-run --wait --fast-forward
        assert_ids 3
        assert_noted try
    }
    for_both check
}

@test "a connection that is lost midway starts the scope again" {
    use_database postgres
    debit '' "$GATE" | bank
    at_gate
    sql 'SELECT pg_terminate_backend(pid, 20000) FROM pg_locks WHERE NOT granted'
    let_commit
    assert_exits 0 "$runner"
    assert_ids 3
    assert_sent 10
    assert_noted try try
}

@test "a stop signal rolls an open transaction back, and the next run starts its scope again" {
    use_database postgres
    debit '' "$GATE" | bank
    at_gate
    kill -TERM "$runner"
    let_commit
    wait "$runner" || true
    assert_ids 10
    sql 'UPDATE t SET id = 9'
    run -0 scope-run
    assert_ids 2
    assert_sent 9
}

@test "pausing one instance rolls its open transaction back, and its scope then starts again" {
    use_database postgres
    debit '' "$GATE" | bank
    at_gate
    mbox-ctl pause f/1
    let_commit
    assert_exits 0 "$runner"
    sql 'UPDATE t SET id = id - 1'
    mbox-ctl unpause f/1
    run -0 scope-run
    assert_ids 2
    assert_sent 9
}

@test "an instance that is terminated or compensated in an open transaction commits nothing" {
    is_paused() {
        [[ $(mbox-ls --json show f/1 | jq .paused) == true ]]
    }
    check() {
        debit '' "$GATE" | bank
        at_gate
        background "$@" f/1 8>&-
        local operator=$!
        eventually is_paused
        let_commit
        assert_exits 0 "$operator"
        assert_exits 0 "$runner"
        assert_ids 10
        assert_sent
        rm -rf "$BATS_TEST_TMPDIR/postgres"
        cd "$BATS_TEST_TMPDIR"
    }
    for_kinds postgres check mbox-ctl terminate
    for_kinds postgres check compensate
}

@test "a pause rolls an open transaction back, though the runner stays" {
    use_database postgres
    debit '' "$GATE" | bank
    at_gate -f
    mbox-ctl pause f
    let_commit
    sql 'SET lock_timeout = 20000; UPDATE t SET id = id - 1'
    mbox-ctl unpause f
    eventually eval '[[ $(instance .state) == completed ]]'
    assert_ids 2
    assert_sent 9
}

@test "a time-out stops a read, and rolls back what came before it" {
    use_database postgres
    debit '--timeout 1s' "sql nap = d 'SELECT pg_sleep(600)'" | bank
    run -1 scope-run f.flow
    assert_output --partial 'timeout: '
    assert_ids 10
    assert_sent
}

@test "a transaction is not kept open for a flow that is not deployed" {
    use_database sqlite
    debit '' 'start g 1' | bank
    run -1 scope-run f.flow
    assert_output --partial "no flow named 'g'"
    sql 'UPDATE t SET id = 9'
    flow g </dev/null
    run -0 scope-run f.flow g.flow
    assert_ids 2
    assert_sent 9
}

# The relay cuts the first commit that follows these words.
CUT="sql d 'INSERT INTO t (id) SELECT id FROM t WHERE id < 0'"

@test "a commit whose answer is lost is found, and nothing is read again" {
    check() {
        cut_commit after refuse
        debit '' "$CUT" | bank "$relayed"
        run -0 scope-run f.flow
        assert_ids 3
        assert_sent
        touch mended
        run -0 scope-run --wait --fast-forward
        assert_ids 3
        assert_sent 10
        assert_noted try
    }
    for_kinds 'postgres mariadb' check
}

@test "a commit that never arrived starts the scope again, with new rows" {
    check() {
        cut_commit before refuse
        debit '' "$CUT" | bank "$relayed"
        run -0 scope-run f.flow
        assert_ids 10
        sql 'UPDATE t SET id = 9'
        touch mended
        run -0 scope-run --wait --fast-forward
        assert_ids 2
        assert_sent 9
        assert_noted try try
    }
    for_kinds 'postgres mariadb' check
}

@test "a time-out around a commit in doubt waits for the answer, and then starts nothing again" {
    use_database postgres
    cut_commit before refuse
    { echo 'scope outer long-running --timeout 1h' && debit '' "$CUT" &&
        printf '%s\n' catch 'run note $error.name' end; } | bank "$relayed"
    run -0 scope-run f.flow
    SAGABOX_CLOCK=+2h run -0 scope-run
    assert_noted try
    touch mended
    SAGABOX_CLOCK=+3h run -0 scope-run
    assert_noted try timeout
    assert_ids 10
    assert_sent
}

@test "a box from before the commit is given the same rows, or stops if it decides otherwise" {
    check() {
        debit '' $'if env("MORE") == "yes"\nsql d "DELETE FROM t"\nelif env("MORE") == "throw"\nthrow late\nend' | bank
        scope-run --declare f.flow
        save_box
        MORE=no run -0 scope-run
        rewind_box
        MORE=no run -0 scope-run
        assert_sent 10
        rewind_box
        MORE=yes run -1 scope-run
        assert_output --partial 'has committed before, with other statements'
        assert_sent
        poison-check --resume f/1
        MORE=throw run -1 scope-run
        assert_output --partial "in doubt: late, but its scope's transaction has committed before"
        poison-check --resume f/1
        MORE=no run -0 scope-run
        assert_sent 10
        assert_ids 3
    }
    for_kinds 'sqlite postgres mariadb' check
}

@test "runners that read a balance and then debit it never overdraw, though they are killed" {
    check() { DEBITS=36 run -0 "$ROOT/tests/crash/overdraft" "$kind"; }
    for_kinds 'sqlite postgres mariadb' check
}
