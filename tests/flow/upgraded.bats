#!/usr/bin/env bats
# Faults of expressions in an instance that began before the box was upgraded.
# shellcheck disable=SC2016

load ../lib/flow

# The flow on stdin runs after a step that has an undo. f/1 is marked as the migration marks it.
begin_before_upgrade() {
    local mark='UPDATE work SET flags = flags | 1048576 WHERE (flags & 1) <> 0'
    { printf '%s\n' 'run note pay' 'undo note refund' 'receive r = reply by .id = 1' && cat; } | flow
    put '{"due": "15.03.2098"}'
    scope-run f.flow
    if [[ $SAGABOX == *://* ]]; then
        PGOPTIONS=-csearch_path=sagabox psql -qX "$SAGABOX" -c "$mark"
    else
        sqlite3 box/journal.db "$mark"
    fi
    put '{"id": 1}' reply
}

@test "a new fault undoes nothing in an old instance, which goes on by the old rules once resumed" {
    begin_before_upgrade <<'END'
run out = echo plain
run note ${$m.due < now()} ${$out.field // "none"}
END
    run -1 scope-run f.flow
    assert_output --partial 'date(TEXT, FORMAT, ZONE)'
    assert_output --partial 'it began before the upgrade'
    assert_did pay
    poison-check --resume f/1
    scope-run f.flow
    assert_did pay 'true none'

    put '{"due": "15.03.2098"}'
    put '{"id": 1}' reply
    run -1 scope-run f.flow
    assert_did pay 'true none' pay refund
}

@test "a fault that remains is never undone by resuming, but can be compensated" {
    begin_before_upgrade <<<'set x = 1 / $r.none'
    run -1 scope-run f.flow
    poison-check --resume f/1
    run -1 scope-run f.flow
    assert_did pay
    compensate f/1
    assert_did pay refund
}

@test "a catch gets a fault only after a person has seen it" {
    begin_before_upgrade <<'END'
for pass in [1, 2]
  scope inner
    set x = 1 / $r.none
  catch expression
    run note caught $pass
  end
end
END
    run -1 scope-run f.flow
    assert_did pay
    poison-check --resume f/1
    run -1 scope-run f.flow
    assert_did pay 'caught 1'
    poison-check --resume f/1
    scope-run f.flow
    assert_did pay 'caught 1' 'caught 2'
}

@test "a fault in an atomic scope is held back too" {
    begin_before_upgrade <<'END'
scope inner atomic
  set late = $m.due < now()
end
run note $late
END
    run -1 scope-run f.flow
    assert_did pay
    poison-check --resume f/1
    scope-run f.flow
    assert_did pay true
}

@test "a field of a command's output is null only if it printed nothing" {
    flow <<'END'
run nothing = echo
run note ${$nothing.id // "none"}
run words = echo not json
run note ${$words.id // "none"}
END
    put '{}'
    run -1 scope-run f.flow
    assert_output --partial 'the body is text, not JSON or XML'
    assert_did none
}
