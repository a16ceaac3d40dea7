#!/usr/bin/env bats
# Steps whose outcome is unknown: how poison-check lists them, and what a person's answer does.
# shellcheck disable=SC2016

load ../lib/helper
load ../lib/operate

kinds() {
    findings '.ref + " " + .kind' | paste -sd,
}

# paying [OPTION]...: ./job pays, with an unknown outcome unless the file `sure` exists, then ships.
paying() {
    script job <<END
set -e
scope-run pay $* --undo 'echo refund >>log' -- sh -c 'echo pay >>log; test -e sure || exit 76'
scope-run ship -- sh -c 'echo ship >>log'
END
}

@test "an instance that has stopped at a doubt is one finding, everywhere" {
    flow once <<<$'shell --once \'exit 76\'\nundo true'
    flow plain <<<$'shell \'exit 76\'\nundo true'
    put once a
    put plain a
    run -1 scope-run
    paying --once
    run scope-run job -- ./job
    assert_equal "$(kinds)" 'job instance,once/1 instance,plain/2 instance'
    assert_equal "$(findings .ref --reason '*in doubt*' | xargs)" 'job once/1 plain/2'
    assert_equal "$(poison-check | grep -c 'if it did happen')" 3
    assert_equal "$(mbox-ls | tail -1)" '3 things need a person; see poison-check'
    poison-check -q --export all.tar --all
    assert_equal "$(tar -tf all.tar | grep -c reason.json)" 3
    poison-check -q --discard --all
    assert_equal "$(state_of once/1) $(state_of job)" 'terminated terminated'
    assert_clear
}

@test "--skip lets a script go on past its step in doubt, which can then be undone" {
    for option in --once ''; do
        paying "$option"
        run scope-run "job$option" -- ./job
        poison-check -q --skip "job$option"
        scope-run "job$option" -- ./job
        compensate "job$option"
        assert_file log pay ship refund
        assert_clear
        rm log
    done
}

@test "--resume lets a script try its --once step again" {
    paying --once
    run scope-run job -- ./job
    touch sure
    poison-check -q --resume job
    scope-run job -- ./job
    compensate job
    assert_file log pay pay ship refund
    assert_clear
}

@test "steps that a signal cut short are not run again once they are confirmed" {
    script job <<'END'
for step in a b; do
    scope-run $step --undo true -- sh -c "echo $step >>log; test -e sure || exec sleep 30" &
done
wait
END
    background scope-run job -- ./job
    eventually has_lines log 2
    kill $!
    wait $! || true
    assert_equal "$(kinds)" 'job interrupted,job in-doubt'
    poison-check -q --skip job
    touch sure
    scope-run job -- ./job
    has_lines log 2
    assert_equal "$(compensate -n job | wc -l)" 2
    assert_clear
}

@test "to confirm a step does not also say that a failed undo was done" {
    flow order <<<$'run true\nundo --retry 0 ./undo\nshell \'exit 76\'\nundo true'
    script undo <<<'test -e mended && echo undone >>log'
    put order a
    run -1 scope-run
    run scope-run job --fast-forward -- sh -ec \
        'scope-run a --undo ./undo -- true; scope-run b --undo true -- sh -c "exit 76"'
    assert_equal "$(kinds)" 'job instance,job in-doubt,order/1 instance,order/1 in-doubt'
    poison-check -q --skip job order/1
    assert_equal "$(kinds)" 'job instance,order/1 instance'
    touch mended
    compensate job order/1
    assert_file log undone undone
    assert_clear
}

@test "an instance that has stopped since is not taken for one that stopped at the doubt" {
    flow order <<'END'
scope try long-running
    shell 'exit 76'
    undo true
catch
    compensate
end
shell --retry 1 --retry-delay 0 'test -e tried || { touch tried; exit 76; }'
undo true
suspend "look"
END
    put order a
    run -1 scope-run --wait
    assert_equal "$(kinds)" 'order/1 instance,order/1 in-doubt'
    assert_equal "$(findings .reason | head -1)" look
    poison-check -q --skip order/1
    assert_equal "$(kinds)" 'order/1 instance'
}
