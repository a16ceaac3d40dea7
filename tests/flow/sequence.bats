#!/usr/bin/env bats
# sequence() gives control numbers with no gap and no repeat.
# shellcheck disable=SC2016

load ../lib/helper

numbers() {
    mbox-sub seen --peek --body | jq "${1:-.n}" | sort -n | xargs
}

@test "each name counts by itself, from its first number" {
    cat >f.flow <<'END'
flow f
receive o = o
set n = sequence("a")
publish seen {n: $n, m: sequence("b" , 500), own: sequence($o.who)}
END
    printf '{"who":"%s"}\n' x y x | mbox-put -t o --split json | scope-run -q f.flow
    echo '{"who":"x"}' | mbox-put -t o | scope-run -q f.flow
    assert_equal "$(numbers)" '1 2 3 4'
    assert_equal "$(numbers .m)" '500 501 502 503'
    assert_equal "$(numbers .own)" '1 1 2 3'
}

@test "a statement that faults gives its number to the next" {
    printf '%s\n' 'flow f' 'receive o = o' 'publish seen {n: sequence("a"), share: 6 / $o.d}' >f.flow
    printf '{"d":%d}\n' 1 0 0 2 | mbox-put -q -t o --split json
    run -1 scope-run -q f.flow
    assert_equal "$(numbers)" '1 2'
}

@test "two runners that are killed at random leave no gap and no repeat" {
    printf '%s\n' 'flow f' 'receive o = o' 'set n = sequence("a")' 'run true' 'publish seen {n: $n}' >f.flow
    scope-run --declare f.flow
    seq 120 | mbox-put -q -t o --split lines
    local round
    for round in 1 2 3 4 5 6; do
        timeout -s KILL "0.0$((round + 2))" scope-run -q -j 4 </dev/null &
        timeout -s KILL "0.0$((round + 3))" scope-run -q -j 4 </dev/null || true
        wait
    done
    poison-check --all --resume >/dev/null
    scope-run -q --wait --fast-forward </dev/null
    assert_equal "$(numbers)" "$(seq 120 | xargs)"
}

@test "it is refused wherever its value would not be stored" {
    local case
    for case in 'receive o = o where sequence("a") > 0' $'receive o = o\nrun echo ${sequence("a")}' \
        $'receive o = o\nif sequence("a") > 1\nend' $'receive o = o\nscope s atomic\nset n = sequence("a")\nend'; do
        printf 'flow f\n%s\n' "$case" >f.flow
        run -65 --separate-stderr scope-run --declare f.flow
        assert_stderr 'sequence() belongs'
    done
    run -65 --separate-stderr mbox-sub s --declare --where 'sequence("a") > 1'
    assert_stderr 'sequence() belongs'
    run -65 mbox-put --map 'sequence("a")' /dev/null
    mbox-put -q -t p <<<'{}'
    run -65 mbox-send p --to exec:cat --map 'sequence("a")'
}
