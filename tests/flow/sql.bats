#!/usr/bin/env bats
# Flows and databases: `sql`, and ports that flows wait for.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154,SC2317

load ../lib/flow
load ../lib/database

INSERT="'INSERT INTO t (id) VALUES (:id)'"

# sql_flow [URL]: writes stdin as the flow f, with the database d and the port out, and activates it.
sql_flow() {
    : >"$BATS_TEST_TMPDIR/did"
    { printf 'database d %s\nport out\n' "${1:-$db}"; cat; } | flow f
    put '{"id":1}'
}

assert_noted() {
    assert_file "$BATS_TEST_TMPDIR/did" "$@"
}

# two_ports FIRST-ID SECOND-ID ACKED [BEFORE AFTER]: a negative id is refused.
two_ports() {
    sql_flow <<END
port a $db --sql $INSERT
port b $db --sql $INSERT
${4:-}
scope both atomic
    send {id: $1} to a $3
    send {id: $2} to b $3
compensation
    run note undo \${delivered("a")} \${delivered("b")}
end
${5:-}
END
}

@test "S13: of two plain sends to databases, the one that fails is suspended alone" {
    check() {
        two_ports -1 2 ''
        run -0 scope-run f.flow
        run -1 mbox-send
        assert_ids 2
        assert_state completed
        assert_stuck .ref 2@a
    }
    for_both check
}

@test "S14: when the first acked send to a database fails, the second never leaves" {
    check() {
        two_ports -1 2 acked
        run -1 scope-run f.flow
        run -0 mbox-send
        assert_ids
        assert_noted 'undo false false'
        assert_state suspended
    }
    for_both check
}

@test "S15: when the second acked send to a database fails, the first stays delivered" {
    check() {
        two_ports 1 -2 acked
        run -1 scope-run f.flow
        assert_ids 1
        assert_noted 'undo true false'
        assert_state suspended
    }
    for_both check
}

@test "S16: a catch that compensates after a database's NACK completes the instance" {
    check() {
        two_ports 1 -2 acked 'scope outer long-running' $'catch delivery\ncompensate\nend'
        run -0 scope-run f.flow
        assert_noted 'undo true false'
        assert_state completed
    }
    for_both check
}

@test "S17: when an atomic scope's second statement fails, nothing of it happens, and it is retried" {
    check() {
        sql_flow <<END
scope outer long-running
    scope both atomic --retry 1
        run note try
        sql d $INSERT with \$m
        send "sent" to out
        sql d $INSERT with {id: -2}
    end
catch sql
    run note \$error.scope \${\$error.message ~ "*constraint*"}
end
END
        run -0 scope-run f.flow --wait --fast-forward
        assert_noted try try 'both true'
        assert_ids
        assert_equal "$(bodies out)" ''
    }
    for_both check
}

@test "S17: killed at any point, each statement and send happens exactly once" {
    reset() { sql 'DELETE FROM t; DROP TABLE IF EXISTS sagabox_keys'; }
    finish() {
        scope-run -q --wait --fast-forward && assert_ids 1 2 3 && assert_equal "$(bodies out)" '[{"id":3}]'
    }
    check() {
        sql_flow <<END
sql rows = d 'INSERT INTO t (id) VALUES (3) RETURNING id'
scope both atomic
    sql d $INSERT with \$m
    send \$rows to out
    sql d $INSERT with {id: 2}
end
END
        scope-run --declare f.flow
        at_every_kill "$(telling_calls)" reset finish scope-run -q
    }
    for_both check
}

@test "sql and ask get rows as JSON, with their digits" {
    check() {
        sql "CREATE TABLE v (n $1, b $2, s TEXT, r REAL, z INT); INSERT INTO v VALUES ($3, $4, 'é\"', 0.1, NULL)"
        sql_flow <<END
port query $db --sql 'SELECT id FROM t WHERE id > :id'
sql rows = d 'SELECT * FROM v'
sql none = d 'INSERT INTO t (id) VALUES (2), (3)'
ask more = \$m to query
send [\$rows, \$none, \$more, \$more[1].id] to out
END
        run -0 scope-run f.flow
        assert_equal "$(bodies out)" \
            '[[{"n":'"$3"',"b":{"$base64":"AP8="},"s":"é\"","r":0.1,"z":null}],[],[{"id":2},{"id":3}],3]'
    }
    use_database sqlite
    check INT BLOB 9007199254740993 "x'00ff'"
    use_database postgres
    check NUMERIC BYTEA 123456789012345678901234567890.10 "'\\x00ff'"
}

@test "sql has an undo, and can be one" {
    check() {
        sql_flow <<END
sql made = d 'INSERT INTO t (id) VALUES (7) RETURNING id'
undo sql d 'UPDATE t SET note = :why WHERE id = :id' with {id: \$made[0].id, why: "undone"}
sql d $INSERT with {id: -1}
undo note never
END
        run -1 scope-run f.flow
        assert_output --partial 'sql: d: '
        assert_sql 'SELECT * FROM t' '7|undone'
        assert_noted
    }
    for_both check
}

@test "an outage is waited out, and is no fault" {
    check() {
        sql_flow <<END
scope both atomic
    run note once
    sql d $INSERT with \$m
    send "sent" to out
end
END
        take_down
        run -0 scope-run f.flow
        assert_output --partial 'unavailable, next try in 10s'
        assert_equal "$(bodies out)" ''
        bring_up
        run -0 scope-run --wait --fast-forward
        assert_ids 1
        assert_noted once
        assert_equal "$(bodies out)" sent
    }
    for_both check
}

@test "a scope's time-out stops its statement, which then has not happened" {
    use_database postgres
    sql_flow <<END
scope outer long-running
    scope slow atomic --timeout 200ms
        sql d $INSERT with \$m
        sql d 'SELECT pg_sleep(600)'
    end
catch timeout
end
END
    run -0 scope-run f.flow
    assert_state completed
    assert_ids
}

# in_doubt OPTIONS OTHER-BRANCH: runs a flow until its atomic scope has committed unbeknown to it.
in_doubt() {
    use_database postgres
    cut_commit after refuse
    sql_flow "$relayed" <<END
scope outer long-running $1
    parallel
    branch
        $2
    branch
        scope both atomic $1
            sql d $INSERT with \$m
            send "sent" to out
        compensation
            run note undo
        end
    end
catch
    run note \$error.name
    compensate
end
END
    run -0 scope-run f.flow
    SAGABOX_CLOCK=+2h run -0 scope-run
    assert_ids 1
    assert_noted
    assert_state waiting
}

@test "a time-out waits to find out whether a transaction has committed" {
    in_doubt '--timeout 1h' 'delay 1d'
    touch mended
    SAGABOX_CLOCK=+3h run -0 scope-run
    assert_noted timeout undo
    assert_ids 1
    assert_equal "$(bodies out)" sent
}

@test "another branch's fault waits to find out, too" {
    use_database postgres
    cut_commit after refuse
    sql_flow "$relayed" <<END
scope outer long-running
    parallel
    branch
        sql d $INSERT with \$m
        undo note undo
    branch
        delay 1h
        throw sorry
    end
catch
    compensate
end
END
    run -0 scope-run f.flow
    SAGABOX_CLOCK=+2h run -0 scope-run
    assert_state waiting
    touch mended
    SAGABOX_CLOCK=+3h run -0 scope-run
    assert_noted undo
    assert_ids 1
    assert_stuck .ref
}

@test "if it cannot be found out, the instance is suspended in doubt, and resuming asks again" {
    in_doubt '' 'set x = 1'
    SAGABOX_CLOCK=+4d run -1 scope-run
    assert_output --partial 'in doubt'
    touch mended
    poison-check --resume f/1
    SAGABOX_CLOCK=+4d run -0 scope-run
    assert_state completed
    assert_ids 1
    assert_equal "$(bodies out)" sent
}

@test "mistakes in statements and databases are found before anything runs" {
    skip_if_postgres
    sql_flow sqlite:box/journal.db </dev/null
    run -64 scope-run f.flow
    assert_output --partial "one of the box's own files"
    sql_flow postgres://me:secret@here/db <<<"sql d 'SELECT 1'"
    run -65 scope-run --check f.flow
    assert_output --partial 'write {env("NAME")} in its place'
    sql_flow sqlite:a.db <<<$'sql d "ROLLBACK"\nscope s atomic\nsql --retry 1 d "SELECT 1"\nend'
    run -65 scope-run --check f.flow
    assert_output --partial 'f.flow:5:5: error: ROLLBACK cannot be used'
    assert_output --partial 'give it to the scope'
}
