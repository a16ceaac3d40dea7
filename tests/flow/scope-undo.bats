#!/usr/bin/env bats
# What is compensated, in what order, and how far back.
# shellcheck disable=SC2016

load ../lib/flow

@test "rule 3: a scope that faulted is not compensated, and one that committed only once" {
    flow <<'END'
scope outer long-running
    scope good long-running
    compensation
        run note undo good
    end
    scope bad long-running
        throw first
    catch
    compensation
        run note undo bad
    end
    throw second
catch
    compensate good
    compensate good
    compensate
end
END
    put 1
    run -0 scope-run f.flow
    assert_did 'undo good'
}

@test "rule 6: after hold a fault undoes nothing, and only --force goes back past it" {
    flow <<'END'
run note a
undo note undo a
hold
run note b
undo note undo b
run note c
END
    touch fail-c
    put 1
    run -1 scope-run f.flow
    run -1 --separate-stderr compensate f/1
    assert_stderr --force
    assert_did a b c
    run -0 compensate --force f/1
    assert_did a b c 'undo b' 'undo a'
}

@test "rule 6: a catch compensates only what committed after hold" {
    flow <<'END'
scope s long-running
    run note a
    undo note undo a
    hold
    run note b
    undo note undo b
    throw boom
catch
    compensate
end
END
    put 1
    run -0 scope-run f.flow
    assert_did a b 'undo b'
    run -0 compensate --force f/1
    assert_did a b 'undo b' 'undo a'
}

@test "rule 6: --force reaches what committed before hold in a scope whose catch has faulted" {
    flow <<'END'
scope outer long-running
    scope inner long-running
        run note a
        undo note undo a
        hold
        throw first
    catch
        throw second
    end
catch
end
END
    put 1
    run -0 scope-run f.flow
    run -0 compensate --force f/1
    assert_did a 'undo a'
}

@test "rule 6: --force leaves what a catch left, in a scope that began after hold" {
    flow <<'END'
hold
scope outer long-running
    scope inner long-running
        run note a
        undo note undo a
        throw first
    catch
        throw second
    end
catch
end
END
    put 1
    run -0 scope-run f.flow
    run -0 compensate --force f/1
    assert_did a
}

@test "rule 7: order is the reverse of commit, and a block runs instead of the children" {
    flow <<'END'
scope plain long-running
    run note a
    undo note undo a
    run note b
    undo note undo b
end
scope own long-running
    run note c
    undo note undo c
compensation
    run note undo own
end
scope both long-running
    run note d
    undo note undo d
compensation
    run note before
    compensate
    run note after
end
throw boom
END
    put 1
    run -1 scope-run f.flow
    assert_did a b c d before 'undo d' after 'undo own' 'undo b' 'undo a'
}

@test "rule 8: a compensation sees its commit's variables, and what it sets is forgotten" {
    flow <<'END'
scope s long-running
    set x = "then"
    scope a atomic
    compensation
        run note $x
        set x = "undone"
    end
    set x = "now"
    throw boom
catch
    compensate
    run note $x
end
END
    put 1
    run -0 scope-run f.flow
    assert_did 'then' now
}

@test "rule 8: an undo gets three retries, then suspends with the rest pending" {
    flow <<'END'
run note a
undo note undo-a
run note b
undo note undo-b
throw boom
END
    touch fail-undo-b
    put 1
    run -1 --separate-stderr scope-run --wait --fast-forward f.flow
    assert_stderr 'the undo of note'
    assert_did a b undo-b undo-b undo-b undo-b
    rm fail-undo-b
    : >did
    run -0 poison-check --resume f/1
    run -1 scope-run
    assert_did undo-b undo-a
    assert_equal "$(instance '"\(.state) \(.reason) \(.undone)"')" 'suspended boom 2'
}
